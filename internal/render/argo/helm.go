package argo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

type helmOptions struct {
	ReleaseName             string         `json:"releaseName"`
	Namespace               string         `json:"namespace"`
	ValueFiles              []string       `json:"valueFiles"`
	IgnoreMissingValueFiles bool           `json:"ignoreMissingValueFiles"`
	Values                  string         `json:"values"`
	ValuesObject            map[string]any `json:"valuesObject"`
	SkipCRDs                bool           `json:"skipCrds"`
	KubeVersion             string         `json:"kubeVersion"`
	APIVersions             []string       `json:"apiVersions"`
	Parameters              []struct {
		Name        string `json:"name"`
		Value       string `json:"value"`
		ForceString bool   `json:"forceString"`
	} `json:"parameters"`
	FileParameters []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters"`
}

// release is a chart's source, and the values gathered for it.
type release struct {
	*source
	helm.Release
}

// renderChart renders the chart in dir, or without a folder the remote one.
func (src *source) renderChart(ctx context.Context, dir string) ([]*rendered.Object, error) {
	o := cmp.Or(src.Helm, &helmOptions{})
	r := &release{source: src, Release: helm.Release{
		Path: dir, Name: cmp.Or(o.ReleaseName, src.app.Unit.Value.Ref().Name), Namespace: cmp.Or(o.Namespace, src.app.Destination.Namespace),
		IgnoreMissingFiles: o.IgnoreMissingValueFiles, SkipCRDs: o.SkipCRDs, KubeVersion: o.KubeVersion, APIVersions: o.APIVersions,
		SkipTests: true, DefinedByTemplates: dir != "", // Argo CD never runs a chart's tests.
	}}
	if dir == "" {
		r.Remote = &remote.ChartRef{Repository: src.RepoURL, Name: src.Chart, Version: src.TargetRevision}
		if !strings.Contains(src.RepoURL, "://") {
			r.Remote.Repository = "oci://" + src.RepoURL
		}
		src.app.Chart = r.Remote.String()
	}
	if err := errors.Join(r.addValues(ctx, o), r.addParameters(ctx, o)); err != nil {
		return nil, err
	}
	locator := r.Locator(src.app.Unit.Locate, src.at.Under("helm"))
	return src.build(ctx, locator, []any{"chart", r.Release}, func(fsys tree.FS) (rendered.Product, error) {
		return src.app.Helm.Template(ctx, fsys, r.Release)
	})
}

func (r *release) add(layer helm.Layer) { r.Values = append(r.Values, helm.Values{Layer: layer}) }

func (r *release) addValues(ctx context.Context, o *helmOptions) error {
	for i, entry := range o.ValueFiles {
		if err := r.addFile(ctx, entry); err != nil {
			return diag.At(r.at("helm", "valueFiles", strconv.Itoa(i)), err)
		}
	}
	if o.ValuesObject != nil {
		r.add(helm.Layer{Data: o.ValuesObject, Locate: r.at.Under("helm", "valuesObject")})
		return nil
	}
	layer, err := helm.ParseValues(o.Values, r.at.Under("helm", "values"))
	if err != nil {
		return diag.At(r.at("helm", "values"), fmt.Errorf("its values: %w", err))
	}
	r.add(layer)
	return nil
}

func (r *release) addFile(ctx context.Context, entry string) error {
	fsys, name, inChart, err := r.find(ctx, entry)
	if inChart {
		r.Values = append(r.Values, helm.Values{File: name})
	}
	if inChart || name == "" {
		return err
	}
	names := []string{name}
	if strings.ContainsAny(name, "*?[") {
		if names, err = tree.Glob(fsys, name); err != nil || len(names) == 0 {
			names = []string{name}
		}
	}
	for _, name := range names {
		layer, err := helm.ReadValues(fsys, name)
		if err != nil && (!r.IgnoreMissingFiles || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
		r.add(layer)
	}
	return nil
}

// find gives the path that an entry names, in a tree or else in the remote chart. It is empty after a gap.
func (r *release) find(ctx context.Context, entry string) (fsys tree.FS, name string, inChart bool, err error) {
	first, rest, _ := strings.Cut(entry, "/")
	if i := slices.IndexFunc(r.app.sources, func(other *source) bool { return other.Ref != "" && "$"+other.Ref == first }); i >= 0 {
		other, name := r.app.sources[i], r.expand(rest)
		if ok, err := other.open(ctx, name); !ok || err != nil {
			r.app.Partial = true
			return nil, "", false, err
		}
		return other.tree(), name, false, nil
	}
	switch entry = r.expand(entry); {
	case strings.HasPrefix(first, "$") && strings.HasPrefix(entry, "/"):
		return nil, "", false, fmt.Errorf("no source has the ref %s", first[1:])
	case strings.Contains(entry, "://"):
		r.app.Partial = true
		r.app.Gap(r.field, "the effect of the values in "+remote.Display(entry), "commit them, unencrypted").Source = remote.Display(entry)
		return nil, "", false, nil
	case r.Remote != nil:
		return nil, strings.TrimPrefix(entry, "/"), true, nil
	case path.IsAbs(entry):
		return r.tree(), entry, false, nil
	}
	return r.tree(), r.Release.Path + "/" + entry, false, nil
}

var bareComma = regexp.MustCompile(`\\?,`)

func (r *release) addParameters(ctx context.Context, o *helmOptions) error {
	for i, p := range o.Parameters {
		setting := helm.Setting{Flag: helm.Set, Name: p.Name, Value: r.expand(p.Value)}
		if p.ForceString {
			setting.Flag = helm.SetString
		}
		setting.At = r.at.Under("helm", "parameters", strconv.Itoa(i), "value")
		// Argo CD keeps a comma from starting another setting, except in a list.
		if !strings.HasPrefix(setting.Value, "{") || !strings.HasSuffix(setting.Value, "}") {
			setting.Value = bareComma.ReplaceAllLiteralString(setting.Value, `\,`)
		}
		r.Settings = append(r.Settings, setting)
	}
	for i, p := range o.FileParameters {
		fsys, name, inChart, err := r.find(ctx, p.Path)
		var data []byte
		if inChart {
			r.app.Partial = true
			r.app.Gap(r.field, "the effect of the file parameter "+p.Name+", which is read from a remote chart", "give it as a value")
			continue
		} else if name != "" {
			data, err = tree.Read(fsys, name)
		}
		if err != nil {
			return err
		}
		at := r.at.Under("helm", "fileParameters", strconv.Itoa(i))
		r.Settings = append(r.Settings, helm.Setting{Flag: helm.SetFile, Name: p.Name, Value: string(data), At: at})
	}
	return nil
}
