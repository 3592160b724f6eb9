package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

func (p *Pages) open(ctx context.Context, r api.Release) ([]*bundles.Bundle, error) {
	pair, err := p.releases.Open(ctx, r)
	if errors.Is(err, bundles.ErrUnknownKey) {
		return nil, httpapi.Errorf(http.StatusConflict, "Release %s was signed by key %s, which this server no longer trusts, so it is not opened.", r.ReleaseID, r.KeyID)
	}
	if err != nil {
		return nil, err
	}
	return []*bundles.Bundle{pair.Cluster, pair.Forge}, nil
}

type historyView struct {
	Releases []api.Release
	Serving  map[api.ReleaseID]bool
	Failed   []store.Build
}

func (p *Pages) history(c echo.Context) (page, error) {
	ctx := c.Request().Context()
	releases, err1 := p.db.Releases(ctx, "", httpapi.DefaultLimit)
	heads, err2 := p.db.Heads(ctx)
	builds, err3 := p.db.Builds(ctx, httpapi.DefaultLimit)
	view := historyView{Releases: releases, Serving: map[api.ReleaseID]bool{}}
	for _, head := range heads {
		view.Serving[head.ReleaseID] = true
	}
	view.Failed = slices.DeleteFunc(builds, func(b store.Build) bool { return b.Outcome != api.BuildFailed })
	return page{Title: "Releases", Tab: "releases", template: "releases", History: view}, errors.Join(err1, err2, err3)
}

type releaseView struct {
	api.Release
	Previous *api.Release
	// Unopened says why there is no diff.
	Unopened string
	Changes  []change
}

func (p *Pages) release(c echo.Context) (page, error) {
	ctx := c.Request().Context()
	sequence, err := strconv.ParseUint(c.Param("sequence"), 10, 63)
	if err != nil {
		return page{}, store.ErrNotFound
	}
	two, err := p.db.ReleasesUpTo(ctx, api.ReleaseID{Channel: c.Param("channel"), Sequence: sequence}, 2)
	if err != nil || len(two) == 0 || two[0].Sequence != sequence {
		return page{}, cmp.Or(err, store.ErrNotFound)
	}
	view := releaseView{Release: two[0]}
	var before map[string]string
	after, err := p.contents(ctx, two[0])
	if len(two) > 1 {
		if view.Previous = &two[1]; err == nil {
			before, err = p.contents(ctx, two[1])
		}
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		view.Unopened, err = refusal.Message, nil
	} else {
		view.Changes = compare(before, after)
	}
	return page{Title: "Release " + two[0].ReleaseID.String(), Tab: "releases", template: "release", Release: view}, err
}
