package gate

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge/webhook"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// maxWebhookBytes is less than GitHub may send for a huge push. The sweep sees to what is turned away.
const maxWebhookBytes = 5 << 20

// takeWebhook queues the work that a webhook hints at, and answers once that is stored.
func (s *Service) takeWebhook(c echo.Context) error {
	ctx, header := c.Request().Context(), c.Request().Header
	body, err := httpapi.ReadBody(c)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(s.repositories, func(r *repository) bool { return r.gate.WebhookSecret.IsSet() }) {
		return diag.WithHint(httpapi.Errorf(http.StatusNotFound, "no gate takes webhooks"), "give a repository's gate a webhookSecret in the routing file")
	}
	signedFor := slices.DeleteFunc(s.named(""), func(r *repository) bool {
		secret, err := s.Routing.Read(r.gate.WebhookSecret)
		return err != nil || !webhook.Signed(header, body, secret)
	})
	if len(signedFor) == 0 {
		return diag.WithHint(httpapi.Errorf(http.StatusForbidden, "the webhook is not signed with the secret of any gate"),
			"give the forge's webhook the secret that gate.webhookSecret names in the routing file")
	}
	hint, err := webhook.Read(header, body)
	if err != nil {
		return httpapi.Refuse(http.StatusBadRequest, err)
	}
	// An organisation's webhook also tells of repositories that have no gate.
	for _, r := range s.named(hint.Repository) {
		if !slices.Contains(signedFor, r) || hint.Idle {
			continue
		}
		jobs, err := r.jobsFor(ctx, hint)
		if err == nil {
			err = s.add(ctx, true, jobs...)
		}
		if err != nil {
			return err
		}
	}
	return c.NoContent(http.StatusAccepted)
}

func (r *repository) jobsFor(ctx context.Context, hint webhook.Hint) (jobs []store.GateJob, err error) {
	switch {
	case hint.Pull > 0:
		return append(jobs, r.pullJob(store.PoolUrgent, hint.Pull)), nil
	case hint.Commit != "":
		pulls, err := r.DB.GatePulls(ctx, r.id, hint.Commit)
		for _, p := range pulls {
			jobs = append(jobs, r.newJob(store.PoolUrgent, jobCheck, strconv.Itoa(p.Number)))
		}
		return jobs, err
	case hint.Ref != "":
		var last sweepState
		if err := r.load(ctx, "sweep", &last); err != nil {
			return nil, err
		}
		_, queued := pr.ParseQueueEntry(hint.Ref, "")
		isTag := r.gate.Tag != nil && hint.Ref == r.tagRef()
		// A push to any other branch matters only to its pull request, which has a webhook of its own.
		if !queued && !isTag && !slices.Contains(last.Watched, strings.TrimPrefix(hint.Ref, "refs/heads/")) {
			return nil, nil
		}
	}
	return append(jobs, r.newJob(store.PoolSweep, jobScan)), nil
}
