package unit

import (
	"cmp"
	"context"
	"errors"

	"github.com/remit/remit/internal/render/bound"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// buildForCluster runs a build through the memo. A build that comes to a chart stops there and
// names the API groups that the chart may look for. It then runs again with what the cluster serves
// of those, so that a chart is not rendered anew for every CRD that it has no interest in.
func (s *Scope) buildForCluster(ctx context.Context, key string, build func(tree.FS) (rendered.Product, error)) outcome {
	s.tellCharts(nil)
	done := s.buildOnce(ctx, key, build)
	if !done.AwaitsCluster {
		return done
	}
	capabilities := s.Capabilities(cmp.Or(s.Cluster, s.Home), done.ProbedGroups)
	s.tellCharts(&capabilities)
	return s.buildOnce(ctx, Digest([]any{key, capabilities}), build)
}

func (s *Scope) buildOnce(ctx context.Context, key string, build func(tree.FS) (rendered.Product, error)) outcome {
	done := s.Memo.build(ctx, s.Tree, key, build)
	// The memory may have been taken by a build beside this one, so it gets another try in its turn.
	if s.Ahead && errors.Is(done.err, bound.ErrMemory) {
		s.Memo.forget(key)
	}
	return done
}

func (s *Scope) tellCharts(cluster *helm.Capabilities) {
	s.Helm.AwaitCluster = cluster == nil
	if cluster != nil {
		s.Helm.Cluster = *cluster
	}
	s.Kustomize.Inflate = s.Helm.Inflate
}
