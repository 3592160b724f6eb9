package fleet

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// The limits on a stock OPA's status report, most of which is its metrics.
const (
	maxStatusBytes   = 2 << 20
	maxStatusBundles = 64
)

// opaStatus is the part of OPA's status report that the fleet shows.
type opaStatus struct {
	Labels struct {
		ID      string `json:"id"`
		Version string `json:"version"`
		// Channel is a label that the operator sets, since OPA does not report where a bundle came from.
		Channel string `json:"channel"`
	} `json:"labels"`
	Bundles map[string]json.RawMessage `json:"bundles"`
}

type opaBundleStatus struct {
	Revision    string    `json:"active_revision"`
	Activated   time.Time `json:"last_successful_activation"`
	LastSuccess time.Time `json:"last_successful_request"`
	Code        string    `json:"code"`
	Message     string    `json:"message"`
}

var remitRevision = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (r *Registry) takeOPAStatus(c echo.Context) error {
	var status opaStatus
	if err := httpapi.ReadJSON(c, &status); err != nil {
		return err
	}
	members, err := status.members(httpapi.Caller(c).Cluster, time.Now())
	if err != nil {
		return err
	}
	ctx := c.Request().Context()
	err = r.db.Update(ctx, func(tx *store.Tx) error { return Record(ctx, tx, members...) })
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusOK)
}

func (s opaStatus) members(cluster string, now time.Time) ([]api.Member, error) {
	switch {
	case s.Labels.ID == "":
		return nil, httpapi.Errorf(http.StatusBadRequest, "the status report has no labels.id")
	case len(s.Bundles) > maxStatusBundles:
		return nil, httpapi.Errorf(http.StatusRequestEntityTooLarge, "the status report names over %d bundles", maxStatusBundles)
	}
	var members []api.Member
	for name, raw := range s.Bundles {
		var b opaBundleStatus
		if err := json.Unmarshal(raw, &b); err != nil {
			return nil, httpapi.Errorf(http.StatusBadRequest, "the status of bundle %.64q: %v", name, err)
		}
		if !b.Activated.IsZero() && !remitRevision.MatchString(b.Revision) {
			continue // This OPA also loads bundles from elsewhere.
		}
		members = append(members, api.Member{
			Cluster: cluster, Instance: s.Labels.ID, Kind: api.MemberOPA, Bundle: name, Version: s.Labels.Version,
			Channel: cmp.Or(s.Labels.Channel, bundles.DefaultChannel), Revision: b.Revision,
			Error: cmp.Or(b.Message, b.Code), LastSeen: now, LastPull: b.LastSuccess,
		})
	}
	return members, nil
}
