package source

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/rollout"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/test/remotetest"
)

const bundleLayer = "application/vnd.oci.image.layer.v1.tar+gzip"

// registryRig is a private registry, and a source that reads it.
type registryRig struct {
	*Source
	t    *testing.T
	site *remotetest.Site
	key  releasetest.Key
}

func newRegistryRig(t *testing.T) registryRig {
	site, key := remotetest.Start(t, true), releasetest.NewKey(t)
	site.Realm = site.CDN + "/token" // As for GitLab and Docker Hub, tokens come from another host.
	t.Setenv("REMIT_CREDENTIALS", site.Credentials())
	registry, err := OpenRegistry(site.OCI+"/acme/policy", nil)
	releasetest.Check(t, err)
	return registryRig{&Source{Registry: registry, TrustFiles: []string{key.PublicFile}}, t, site, key}
}

func (r registryRig) publish(archives api.Archives) error {
	_, err := rollout.Publish(r.t.Context(), archives, r.key.Trust(), r.Registry, time.Now())
	return err
}

func (r registryRig) marker() string {
	r.t.Helper()
	loaded, err := r.Load(r.t.Context(), bundles.GateCluster, bundles.GateForge)
	if err != nil {
		return err.Error()
	}
	return releasetest.Marker(r.t, loaded[0])
}

func TestAClientFollowsARegistryAndRefusesWhatAServersClientWould(t *testing.T) {
	r := newRegistryRig(t)
	client, err := bundles.NewClient(r.ClientOptions(bundles.GateCluster))
	releasetest.Check(t, err)
	if err := client.Pull(t.Context()); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(diag.Hint(err), "--channel") {
		t.Errorf("an empty registry gave %v", err)
	}
	older, good := r.key.Release(t, "older", "stable", 1), r.key.Release(t, "good", "stable", 2)
	for _, archives := range []api.Archives{older, good} {
		releasetest.Check(t, r.publish(archives))
		releasetest.Check(t, client.Pull(t.Context()))
	}
	before := len(r.site.Requests())
	releasetest.Check(t, client.Pull(t.Context()))
	if made := r.site.Requests()[before:]; len(made) != 1 {
		t.Errorf("a pull that found nothing new made %v", made)
	}

	newer := r.key.Release(t, "bad", "stable", 3)
	for _, tc := range []struct {
		archive []byte
		want    error
	}{
		{older.Cluster, bundles.ErrOlder},
		{newer.Forge, bundles.ErrWrongGate},
		{r.key.Release(t, "bad", "canary", 3).Cluster, bundles.ErrWrongChannel},
		{releasetest.NewKey(t).Release(t, "bad", "stable", 3).Cluster, bundles.ErrUnknownKey},
		{remotetest.Archive(map[string]string{"a.rego": "package a"}), bundles.ErrUnsigned},
	} {
		r.site.AddArtifact("acme/policy", "stable-cluster", bundleLayer, tc.archive)
		if err := client.Pull(t.Context()); !errors.Is(err, tc.want) {
			t.Errorf("Pull = %v, want %v", err, tc.want)
		}
	}
	for want, add := range map[string]func(){
		"not one gzipped archive": func() { r.site.AddArtifact("acme/policy", "stable-cluster", remotetest.ChartLayer, newer.Cluster) },
		"over 16 MiB": func() {
			r.site.AddArtifact("acme/policy", "stable-cluster", bundleLayer, make([]byte, bundles.MaxArchiveBytes+1))
		},
		"mismatch": func() {
			r.site.AddArtifact("acme/policy", "stable-cluster", bundleLayer, newer.Cluster)
			r.site.Replace(remotetest.Digest(newer.Cluster), make([]byte, len(newer.Cluster)))
		},
	} {
		add()
		if err := client.Pull(t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "signed-link-secret") {
			t.Errorf("Pull = %v, want %q", err, want)
		}
	}
	if got := releasetest.Marker(t, client.Active()); got != "good" {
		t.Errorf("the client enforces %q", got)
	}
	for _, request := range r.site.Requests() {
		if request.AtCDN && request.Path != "/token" && request.Authorization != "" {
			t.Errorf("the download %s was sent credentials", request.Path)
		}
	}
}

func TestPublishingToARegistryRefusesWhatAServerWould(t *testing.T) {
	r := newRegistryRig(t)
	good := r.key.Release(t, "good", "stable", 10)
	for range 2 {
		releasetest.Check(t, r.publish(good))
	}
	empty, _ := bundles.Compile(fstest.MapFS{"remit.yaml": {}})
	emptied, err := signedpair.Of(empty).Sign(r.key.SigningKey, bundles.Release{Sequence: 11})
	releasetest.Check(t, err)
	newer := r.key.Release(t, "newer", "stable", 11)
	for want, archives := range map[string]api.Archives{
		"not trusted":         releasetest.NewKey(t).Release(t, "bad", "stable", 11),
		"different releases":  {Cluster: newer.Cluster, Forge: good.Forge},
		"offered sequence 9":  r.key.Release(t, "bad", "stable", 9),
		"offered sequence 10": r.key.Release(t, "bad", "stable", 10),
		"ahead of this clock": r.key.Release(t, "bad", "stable", bundles.NextSequence(time.Now().Add(time.Hour), 0)),
		"no cluster rule":     emptied,
	} {
		err := r.publish(archives)
		if _, refused := errors.AsType[*rollout.Refusal](err); !refused || !strings.Contains(err.Error(), want) {
			t.Errorf("Publish = %v, want %q", err, want)
		}
	}
	if got := r.marker(); got != "good" {
		t.Errorf("the registry gives %s", got)
	}

	// A push that ended between the two tags is read by nobody, and is completed by repeating it.
	r.site.AddArtifact("acme/policy", "stable-cluster", bundleLayer, newer.Cluster)
	if got := r.marker(); !strings.Contains(got, "different releases") {
		t.Errorf("half a release gives %s", got)
	}
	if err := r.publish(good); !errors.Is(err, bundles.ErrOlder) {
		t.Errorf("going back from half a release gave %v", err)
	}
	releasetest.Check(t, r.publish(newer))
	if got := r.marker(); got != "newer" {
		t.Errorf("the registry gives %s", got)
	}
}

func TestARegistrysCredentialsAreReadAgainAfterARefusalAndNeverShown(t *testing.T) {
	r := newRegistryRig(t)
	releasetest.Check(t, r.publish(r.key.Release(t, "good", "stable", 1)))
	t.Setenv("REMIT_CREDENTIALS", r.site.Host+"=bot:s3cr3tXY")
	_, err := r.Load(t.Context(), bundles.GateCluster)
	if said := fmt.Sprint(err, diag.Hint(err)); !strings.Contains(said, "401") || !strings.Contains(said, "REMIT_CREDENTIALS") || strings.Contains(said, "s3cr3tXY") {
		t.Errorf("wrong credentials gave %s", said)
	}
	t.Setenv("REMIT_CREDENTIALS", r.site.Credentials())
	if got := r.marker(); got != "good" {
		t.Errorf("the registry gives %s", got)
	}
}

func TestARegistrysMirrorIsPulledFromAndNeverPushedTo(t *testing.T) {
	r, mirror := newRegistryRig(t), remotetest.Start(t, false)
	t.Setenv("REMIT_CREDENTIALS", r.site.Credentials())
	t.Setenv("REMIT_MIRRORS", r.site.OCI+"="+mirror.URL)
	releasetest.Check(t, r.publish(r.key.Release(t, "good", "stable", 1)))
	if made := mirror.Requests(); len(made) > 0 {
		t.Errorf("the mirror was sent %v", made)
	}
	mirrored := r.key.Release(t, "mirrored", "stable", 1)
	mirror.AddArtifact("acme/policy", "stable-cluster", bundleLayer, mirrored.Cluster)
	mirror.AddArtifact("acme/policy", "stable-forge", bundleLayer, mirrored.Forge)
	if got := r.marker(); got != "mirrored" {
		t.Errorf("the registry gives %s", got)
	}
}

func TestARegistrysAddressIsAHostAndARepositoryAlone(t *testing.T) {
	for _, address := range []string{"oci://example.com", "oci://example.com/policy:v1", "oci://bot:s3cr3tXY@example.com/policy", "oci://example.com/policy?s3cr3tXY"} {
		if _, err := OpenRegistry(address, nil); err == nil || strings.Contains(err.Error(), "s3cr3tXY") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}
