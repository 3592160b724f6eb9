package release

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/httpapi"
)

// Routes returns the API for channels, releases and builds.
func (p *Publisher) Routes() []httpapi.Route {
	return []httpapi.Route{
		{Method: http.MethodGet, Path: api.ChannelsPath, Access: httpapi.Read, Handle: p.listChannels},
		{Method: http.MethodGet, Path: api.ReleasesPath, Access: httpapi.Read, Handle: p.listReleases},
		{Method: http.MethodGet, Path: api.BuildsPath, Access: httpapi.Read, Handle: p.listBuilds},
		{Method: http.MethodPost, Path: api.ReleasesPath, Access: httpapi.Publish, MaxBodyBytes: api.MaxUploadBytes, Handle: p.queued(p.upload)},
	}
}

func (p *Publisher) queued(handle echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		select {
		case p.opening <- struct{}{}:
			defer func() { <-p.opening }()
			return handle(c)
		case <-c.Request().Context().Done():
			return c.Request().Context().Err()
		}
	}
}

func (p *Publisher) upload(c echo.Context) error {
	var upload api.Upload
	if err := httpapi.ReadJSON(c, &upload); err != nil {
		return err
	}
	release, err := p.Upload(c.Request().Context(), upload, httpapi.Actor(c))
	if err != nil {
		p.log.Warn("did not publish an upload", "by", httpapi.Actor(c), "error", err)
		return err
	}
	return c.JSON(http.StatusOK, release)
}

func (p *Publisher) listChannels(c echo.Context) error {
	heads, err := p.db.Heads(c.Request().Context())
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, api.ReleaseList{Releases: heads})
}

func (p *Publisher) listReleases(c echo.Context) error {
	limit, err := httpapi.Limit(c)
	if err != nil {
		return err
	}
	releases, err := p.db.Releases(c.Request().Context(), c.QueryParam("channel"), limit)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, api.ReleaseList{Releases: releases})
}

func (p *Publisher) listBuilds(c echo.Context) error {
	limit, err := httpapi.Limit(c)
	if err != nil {
		return err
	}
	builds, err := p.db.Builds(c.Request().Context(), limit)
	if err != nil {
		return err
	}
	list := api.BuildList{Builds: make([]api.Build, len(builds))}
	for i, build := range builds {
		list.Builds[i] = build.Build
	}
	return c.JSON(http.StatusOK, list)
}
