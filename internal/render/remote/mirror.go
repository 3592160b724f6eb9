package remote

import (
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/remit/remit/internal/diag"
)

const mirrorsVariable = "REMIT_MIRRORS"

// mirrors gives the policy's mirrors, with those of the environment laid on them.
func (f *Fetcher) mirrors() (map[string]string, error) {
	return once(f, "mirrors", func() (map[string]string, error) {
		mirrors := map[string]string{}
		for from, to := range f.Mirrors {
			mirrors[strings.TrimRight(from, "/")] = to
		}
		for i, entry := range strings.Fields(strings.ReplaceAll(os.Getenv(mirrorsVariable), ",", " ")) {
			from, to, _ := strings.Cut(entry, "=")
			if _, ok := parse(from); !ok || !strings.Contains(to, "://") {
				err := fmt.Errorf("entry %d of %s is not two URLs with = between them", i+1, mirrorsVariable)
				return nil, diag.WithHint(err, "write it as https://charts.example.com=https://mirror.example.com/charts")
			}
			mirrors[strings.TrimRight(from, "/")] = to
		}
		return mirrors, nil
	})
}

// mirrored gives the URL to contact for address. The longest prefix that has a mirror wins.
func (f *Fetcher) mirrored(address string) (string, error) {
	mirrors, err := f.mirrors()
	contacted, longest := address, ""
	for from := range mirrors {
		if rest, ok := below(from, address); ok && len(from) > len(longest) {
			u, _ := parse(address)
			tail := url.URL{Path: rest, RawQuery: u.RawQuery}
			contacted, longest = strings.TrimRight(mirrors[from], "/")+tail.String(), from
		}
	}
	return contacted, err
}
