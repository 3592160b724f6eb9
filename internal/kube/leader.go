package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Lead runs work whenever this replica holds the named Lease, and cancels
// work's context when it loses it. It returns when ctx ends and work has returned.
// OnResult is told whether the Lease could be read and written.
func (c *Client) Lead(ctx context.Context, lease, instance string, work func(context.Context), onResult func(error)) error {
	var working sync.Mutex // The elector does not wait for one term's work before it starts the next.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: watchedLock{onResult: onResult, Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: c.Namespace, Name: lease},
			Client:     c.leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: instance + "_" + rand.Text()[:8]},
		}},
		LeaseDuration:   15 * time.Second,
		RenewDeadline:   10 * time.Second,
		RetryPeriod:     2 * time.Second,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) {
				working.Lock()
				defer working.Unlock()
				if ctx.Err() == nil {
					work(ctx)
				}
			},
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("elect a leader: %w", err)
	}
	for ctx.Err() == nil {
		elector.Run(ctx)
	}
	working.Lock()
	defer working.Unlock()
	return nil
}

// watchedLock reports a missing grant, on which the elector would retry for ever in silence.
type watchedLock struct {
	resourcelock.Interface
	onResult func(error)
}

func (l watchedLock) note(err error) error {
	if err == nil || apierrors.IsForbidden(err) {
		l.onResult(Explain(err, coordinationv1.Resource("leases"), "get", "create", "update"))
	}
	return err
}

func (l watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	return record, raw, l.note(err)
}

func (l watchedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(l.Interface.Create(ctx, record))
}

func (l watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(l.Interface.Update(ctx, record))
}
