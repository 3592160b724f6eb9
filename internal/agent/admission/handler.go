// Package admission answers the API server's AdmissionReviews.
//
// A violation is refused with 403 and the reason Forbidden. When the [Handler]
// cannot decide, it fails the call, so that the API server applies the failure
// policy and nobody takes an outage for a violation. The requester is handed
// on for attribution, and plays no part in the verdict. Reviews beyond what
// the agent has memory for are failed in the same way, and quickly.
package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/denial"
	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/workload"
)

const (
	// The API server takes objects of up to 3 MiB, and a review holds two.
	maxReviewBytes = 8 << 20
	deadline       = webhook.TimeoutSeconds*time.Second - 250*time.Millisecond
)

var errNotReady = errors.New("the Remit agent has no verified policy in force; see its /readyz")

// Handler is the webhook.
type Handler struct {
	// Judge returns nil while no bundle is in force.
	Judge func() *decide.Judge
	Get   workload.Getter
	// OnResult is told of each review before it is answered. It must not block.
	OnResult func(Result)

	setUp    sync.Once
	capacity *capacity
}

// Result is how one review went.
type Result struct {
	Took time.Duration
	Err  error // Why it could not be decided.
	// Event is nil for a write that passed without a warning. It lacks what takes a lookup: the unit and the requester's class.
	Event    *api.AdmissionEvent
	Workload bundles.Object
	Policy   api.ActivePolicy
}

// request is the part of an AdmissionRequest that is used, with its objects decoded in the same pass.
type request struct {
	UID         string                  `json:"uid"`
	Kind        metav1.GroupVersionKind `json:"kind"`
	SubResource string                  `json:"subResource"`
	Name        string                  `json:"name"`
	Namespace   string                  `json:"namespace"`
	Operation   string                  `json:"operation"`
	Object      object                  `json:"object"`
	OldObject   object                  `json:"oldObject"`
	DryRun      bool                    `json:"dryRun"`
	UserInfo    struct {
		Username string `json:"username"`
	} `json:"userInfo"`
}

type response struct {
	UID      string         `json:"uid"`
	Allowed  bool           `json:"allowed"`
	Status   *metav1.Status `json:"status,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
}

type review struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Request    *request  `json:"request,omitempty"`
	Response   *response `json:"response,omitempty"`
}

// badRequest is an error that is the caller's, and so is not a [Result].
type badRequest struct {
	error
	status int
}

var errTooLarge = badRequest{fmt.Errorf("a review may have at most %d bytes", maxReviewBytes), http.StatusRequestEntityTooLarge}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	h.setUp.Do(func() { h.capacity = newCapacity() })
	ctx, cancel := context.WithTimeout(r.Context(), deadline)
	defer cancel()
	answer, result := h.review(ctx, r)
	if bad, ok := errors.AsType[badRequest](result.Err); ok {
		http.Error(w, bad.Error(), bad.status)
		return
	}
	result.Took = time.Since(began)
	h.OnResult(result)
	if result.Err != nil {
		http.Error(w, denial.Defuse(result.Err.Error()), http.StatusServiceUnavailable)
		return
	}
	body, _ := json.Marshal(review{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview", Response: &answer}) // Plain structs always encode.
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body))) // It spares a long denial the chunked encoding.
	_, _ = w.Write(body)                                      // The caller has gone.
}

// review reads, decodes and judges a request, within the handler's capacity.
func (h *Handler) review(ctx context.Context, r *http.Request) (response, Result) {
	size := r.ContentLength
	if size > maxReviewBytes {
		return response{}, Result{Err: errTooLarge}
	}
	if size < 0 { // The API server always gives the length.
		size = maxReviewBytes
	}
	release, err := h.capacity.hold(size)
	if err != nil {
		// A client that is cut off while it sends never reads the reason.
		_, _ = io.CopyN(io.Discard, r.Body, size)
		return response{}, Result{Err: err}
	}
	defer release()
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(r.Body, maxReviewBytes+1)); err != nil {
		return response{}, Result{Err: badRequest{errors.New("the body was cut short"), http.StatusBadRequest}}
	}
	if body.Len() > maxReviewBytes {
		return response{}, Result{Err: errTooLarge}
	}
	endTurn, err := h.capacity.turn(ctx, int64(body.Len()))
	if err != nil {
		return response{}, Result{Err: err}
	}
	defer endTurn()
	asked, err := decodeRequest(body.Bytes())
	if err != nil {
		return response{}, Result{Err: badRequest{err, http.StatusBadRequest}}
	}
	return h.decide(ctx, asked)
}

func (h *Handler) decide(ctx context.Context, r *request) (response, Result) {
	answer := response{UID: r.UID, Allowed: true}
	updated, old := bundles.Object(r.Object), bundles.Object(r.OldObject)
	if r.SubResource == "status" || decide.FinishesDeletion(old, updated) {
		return answer, Result{}
	}
	j := h.Judge()
	if j == nil {
		return answer, Result{Err: errNotReady}
	}
	outcome, err := j.Admit(ctx, h.Get, bundles.Review{
		Object: updated, OldObject: old, Operation: r.Operation, SubResource: r.SubResource, Ref: r.ref(), Now: time.Now(),
	})
	if err != nil {
		return answer, Result{Err: fmt.Errorf("the Remit agent could not judge %s: %w", r.ref(), err)}
	}
	if len(outcome.Findings) == 0 {
		return answer, Result{}
	}
	event := newEvent(r, outcome)
	var refused, warned []bundles.Finding
	var notes []string
	for _, f := range outcome.Findings {
		if f.Denies() {
			refused = append(refused, f.Finding)
		} else {
			warned, notes = append(warned, f.Finding), append(notes, allowanceNotes[f.Allowance])
		}
	}
	if answer.Warnings = denial.Warnings(warned, notes); event.Denied {
		// Never 409 or 422: at those a forcing client deletes the live object.
		answer.Allowed, answer.Status = false, &metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
			Message: denial.Message(event.DenialID, refused),
		}
	}
	return answer, Result{Event: event, Workload: outcome.Workload, Policy: j.Policy()}
}

var allowanceNotes = map[api.Allowance]string{
	api.AllowedExisting:       "Allowed for now, because the stored object already does this.",
	api.AllowedByOwner:        "Allowed for now, because its owner already does this.",
	api.AllowedOlderNamespace: "Allowed for now, because the namespace is older than the rule.",
	api.AllowedFailOpen:       "Allowed, because the agent runs with --failure-policy ignore.",
}

func (r *request) ref() bundles.ObjectRef {
	version := schema.GroupVersion{Group: r.Kind.Group, Version: r.Kind.Version}
	ref := bundles.ObjectRef{APIVersion: version.String(), Kind: r.Kind.Kind, Namespace: r.Namespace, Name: r.Name}
	if ref.APIVersion == "v1" && ref.Kind == "Namespace" {
		ref.Namespace = "" // The request repeats its name there.
	}
	return ref
}

func newEvent(r *request, outcome decide.Outcome) *api.AdmissionEvent {
	findings := outcome.Findings
	if outcome.Denied() {
		findings = slices.DeleteFunc(slices.Clone(findings), func(f decide.Finding) bool { return !f.Denies() })
	}
	event := &api.AdmissionEvent{
		Denied: outcome.Denied(), Operation: r.Operation, SubResource: r.SubResource, DryRun: r.DryRun,
		Requester: api.Requester{Username: r.UserInfo.Username},
		Object:    findings[0].Object, Workload: findings[0].Object, Violations: outcome.Violations(findings),
	}
	if outcome.Workload.Ref() != outcome.Object.Ref() {
		event.Workload = outcome.Workload.Ref()
	}
	event.DenialID = denial.ID(api.DeniedByRemit, event.Workload, event.Violations)
	return event
}
