package denial

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/bundles"
)

func TestWhatFluxHasMaskedIsStillADenial(t *testing.T) {
	const failed = "Deployment/shop/api dry-run failed (Forbidden): "
	theirs := `admission webhook "validation.gatekeeper.sh" denied the request: [owner] no owner`
	for _, tc := range []struct{ message, secret, want string }{
		{refused + own, "true", "remit Deployment shop/api no-host-network"},
		{refused + own, "admi", "remit Deployment shop/api no-host-network"},
		{refused + own, "request", "remit Deployment shop/api no-host-network"},
		{refused + own, "run", "remit Deployment shop/api no-host-network"},
		{refused + own, "remit", "garbled"},
		{refused + own, "1", "garbled"},
		{refused + own, "shop", "garbled"},
		{refused + own, "host", "garbled"},
		{refused + own, "rule", "garbled"},
		{refused + own, "e", "garbled"},
		{theirs, "hook", "gatekeeper Deployment shop/api owner"},
		{"no such host", "such", ""},
	} {
		parsed := Parse(strings.ReplaceAll(failed+tc.message, tc.secret, fluxMask), bundles.ObjectRef{})
		var got string
		for _, d := range parsed.Denials {
			got += fmt.Sprint(d.DeniedBy, " ", d.Object, " ", d.Violations[0].Rule)
		}
		if parsed.Garbled {
			got += "garbled"
		}
		if got != tc.want || !parsed.DryRun {
			t.Errorf("with %q masked: got %q, want %q, in %+v", tc.secret, got, tc.want, parsed)
		}
	}
}
