package release

import (
	"cmp"
	"math"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/httpapi"
)

// Routes returns the API for channels, releases, builds and the audit trail.
func (p *Publisher) Routes() []httpapi.Route {
	return []httpapi.Route{
		{Method: http.MethodGet, Path: api.ChannelsPath, Access: httpapi.Read, Handle: p.listChannels},
		{Method: http.MethodGet, Path: api.ReleasesPath, Access: httpapi.Read, Handle: p.listReleases},
		{Method: http.MethodGet, Path: api.BuildsPath, Access: httpapi.Read, Handle: p.listBuilds},
		{Method: http.MethodGet, Path: api.ArchivesPath, Access: httpapi.Read, Handle: queued(p.sending, p.sendArchives)},
		{Method: http.MethodGet, Path: api.AuditPath, Access: httpapi.Inspect, Handle: p.listAudit},
		{Method: http.MethodPost, Path: api.ReissuesPath, Access: httpapi.Publish, MaxBodyBytes: api.MaxUploadBytes, Handle: queued(p.opening, p.reissue)},
		{Method: http.MethodPost, Path: api.ReleasesPath, Access: httpapi.Publish, MaxBodyBytes: api.MaxUploadBytes, Handle: queued(p.opening, p.upload)},
	}
}

func queued(places chan struct{}, handle echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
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

func (p *Publisher) reissue(c echo.Context) error {
	var reissue api.Reissue
	if err := httpapi.ReadJSON(c, &reissue); err != nil {
		return err
	}
	release, err := p.Reissue(c.Request().Context(), reissue, httpapi.Actor(c))
	if err != nil {
		p.log.Warn("did not reissue a release", "by", httpapi.Actor(c), "error", err)
		return err
	}
	return c.JSON(http.StatusOK, release)
}

func (p *Publisher) sendArchives(c echo.Context) error {
	sequence, err := strconv.ParseUint(c.Param("sequence"), 10, 63)
	if err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "%.64q is not a sequence", c.Param("sequence"))
	}
	id := api.ReleaseID{Channel: c.Param("channel"), Sequence: sequence}
	archives, err := p.db.Archives(c.Request().Context(), id)
	if err != nil {
		return explainAbsent(err, id)
	}
	return c.JSON(http.StatusOK, archives)
}

func (p *Publisher) listAudit(c echo.Context) error {
	limit, err := httpapi.Limit(c)
	if err != nil {
		return err
	}
	before, err := strconv.ParseInt(cmp.Or(c.QueryParam("before"), "0"), 10, 64)
	if err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "before must be the id of an entry")
	}
	entries, err := p.db.Audit(c.Request().Context(), cmp.Or(before, math.MaxInt64), limit)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, api.AuditList{Entries: entries})
}
