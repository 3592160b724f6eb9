package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Lead runs work whenever this replica holds the named Lease, and cancels
// work's context when it loses it. It returns when ctx ends and work has returned.
func (c *Client) Lead(ctx context.Context, lease, instance string, work func(context.Context)) error {
	var working sync.Mutex // The elector does not wait for one term's work before it starts the next.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: c.Namespace, Name: lease},
			Client:     c.leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: instance + "_" + rand.Text()[:8]},
		},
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
