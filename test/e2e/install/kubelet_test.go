//go:build e2e

package install

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/remit/remit/test/harness"
)

// kubelet stands in for a node, which the tests lack. It runs a Deployment's container as a
// process, with the variables, files and tokens that the objects in the cluster give it.
type kubelet struct {
	*harness.Cluster
	t *testing.T
	// serverAddress is where the Service remit-server leads.
	serverAddress string
}

// container is one that runs. Its mounts are folders under root, and its ports are on loopback.
type container struct {
	*harness.Process
	command harness.Command
	root    string
	// local turns the paths and addresses inside the Pod into those on this machine.
	local *strings.Replacer
	// addresses are those of its ports, by name.
	addresses map[string]string
}

func (k *kubelet) kubectl(args ...string) harness.Command {
	return k.Kubectl(k.t, append([]string{"--namespace", "remit-system"}, args...)...)
}

// await reads an object into a value once it exists.
func await[Object any](k *kubelet, args ...string) (object Object) {
	k.t.Helper()
	harness.Eventually(k.t, strings.Join(args, " "), func() error {
		result := k.kubectl(append([]string{"get", "--output", "json"}, args...)...).Run(k.t)
		if result.Code != 0 {
			return fmt.Errorf("kubectl gave %s", result)
		}
		return json.Unmarshal([]byte(result.Stdout), &object)
	})
	return object
}

// run starts one process for a Deployment, and marks all its Pods as ready once the readiness probe passes.
func (k *kubelet) run(name string) *container {
	t := k.t
	t.Helper()
	pods := k.admittedPods(name)
	c := k.prepare(pods[0])
	c.Process = c.command.Start(t)
	probe := pods[0].Spec.Containers[0].ReadinessProbe.HTTPGet
	c.Await(t, name+" to be ready", func() error {
		_, err := harness.Request(http.MethodGet, "http://"+c.addresses[probe.Port.StrVal]+probe.Path, "", "")
		return err
	})
	for _, pod := range pods {
		k.SetStatus(t, pod.Namespace, "pod/"+pod.Name, `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`)
	}
	return c
}

// admittedPods waits until the API server has let in all the Pods of a Deployment.
func (k *kubelet) admittedPods(name string) (pods []corev1.Pod) {
	k.t.Helper()
	harness.Eventually(k.t, "the Pods of "+name, func() error {
		deployment := await[appsv1.Deployment](k, "deployment", name)
		pods = await[corev1.PodList](k, "pods", "--selector", "app.kubernetes.io/name="+name).Items
		if len(pods) != int(*deployment.Spec.Replicas) {
			return fmt.Errorf("it has %d, and the conditions %+v", len(pods), deployment.Status.Conditions)
		}
		return nil
	})
	return pods
}

func (k *kubelet) prepare(pod corev1.Pod) *container {
	t, spec := k.t, pod.Spec.Containers[0]
	c := &container{root: t.TempDir(), addresses: map[string]string{}}
	replacements := []string{"remit-server.remit-system.svc", k.serverAddress}
	for _, port := range spec.Ports {
		c.addresses[port.Name] = harness.FreeAddr(t)
		if port.Name == "http" {
			c.addresses[port.Name] = k.serverAddress
		}
		replacements = append(replacements, fmt.Sprint("=:", port.ContainerPort), "="+c.addresses[port.Name])
	}
	for _, mount := range spec.VolumeMounts {
		replacements = append(replacements, "="+mount.MountPath, "="+c.root+mount.MountPath, " "+mount.MountPath, " "+c.root+mount.MountPath)
		must(t, os.MkdirAll(c.root+mount.MountPath, 0o755))
		for name, text := range k.files(pod, mount.Name) {
			harness.WriteFile(t, filepath.Join(c.root, mount.MountPath, name), text)
		}
	}
	c.local = strings.NewReplacer(replacements...)

	c.command = harness.Remit(t)
	for _, arg := range spec.Args {
		c.command.Args = append(c.command.Args, c.local.Replace(arg))
	}
	for name, value := range k.variables(spec) {
		c.command.Env = append(c.command.Env, c.local.Replace(name+"="+value))
	}
	c.command = c.command.With(k.inPlaceOfThePodNetwork(pod, c)...)
	return c
}

// inPlaceOfThePodNetwork gives the variables by which a process and the API server find each other without Services.
func (k *kubelet) inPlaceOfThePodNetwork(pod corev1.Pod, c *container) []string {
	if webhook, isAgent := c.addresses["webhook"]; isAgent {
		return []string{"REMIT_KUBECONFIG=" + k.As(k.t, pod.Namespace, pod.Spec.ServiceAccountName).Kubeconfig, "REMIT_WEBHOOK_URL=https://" + webhook}
	}
	api, err := url.Parse(k.URL)
	must(k.t, err)
	host, port, err := net.SplitHostPort(api.Host)
	must(k.t, err)
	// A process cannot have its service account's files at their usual place, so the sign-in file is told of them.
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	signIn := filepath.Join(c.root, "etc/remit/config/sign-in.yaml")
	files := fmt.Sprintf("inCluster: true\n  caFile: %[1]sca.crt\n  tokenFile: %[1]stoken", c.root+account)
	harness.WriteFile(k.t, signIn, strings.Replace(harness.ReadFile(k.t, signIn), "inCluster: true", files, 1))
	return []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}
}

func (k *kubelet) variables(spec corev1.Container) map[string]string {
	all := map[string]string{}
	for _, from := range spec.EnvFrom {
		var found map[string]string
		if from.SecretRef != nil {
			found = k.secret(from.SecretRef.Name)
		} else {
			found = await[corev1.ConfigMap](k, "configmap", from.ConfigMapRef.Name).Data
		}
		for name, value := range found {
			all[name] = value
		}
	}
	for _, variable := range spec.Env {
		all[variable.Name] = variable.Value
		if from := variable.ValueFrom; from != nil {
			limit := spec.Resources.Limits[corev1.ResourceName(strings.TrimPrefix(from.ResourceFieldRef.Resource, "limits."))]
			all[variable.Name] = fmt.Sprint(limit.Value())
		}
	}
	return all
}

// files returns what a volume holds at start.
func (k *kubelet) files(pod corev1.Pod, volumeName string) map[string]string {
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.Name != volumeName:
		case volume.ConfigMap != nil:
			return await[corev1.ConfigMap](k, "configmap", volume.ConfigMap.Name).Data
		case volume.Secret != nil:
			return k.secret(volume.Secret.SecretName)
		case volume.Projected != nil:
			return k.projected(pod, volume.Projected.Sources)
		}
	}
	return nil
}

func (k *kubelet) projected(pod corev1.Pod, sources []corev1.VolumeProjection) map[string]string {
	files := map[string]string{}
	for _, source := range sources {
		if source.ConfigMap != nil && source.ConfigMap.Name == "kube-root-ca.crt" {
			files["ca.crt"] = harness.ReadFile(k.t, filepath.Join(filepath.Dir(k.Kubeconfig), "apiserver.crt"))
		}
		token := source.ServiceAccountToken
		if token == nil {
			continue
		}
		args := []string{"create", "token", pod.Spec.ServiceAccountName, "--bound-object-kind", "Pod", "--bound-object-name", pod.Name}
		if token.Audience != "" {
			args = append(args, "--audience", token.Audience)
		}
		files[token.Path] = k.kubectl(args...).Expect(k.t, 0).Stdout
	}
	return files
}

func (k *kubelet) secret(name string) map[string]string {
	texts := map[string]string{}
	for key, value := range await[corev1.Secret](k, "secret", name).Data {
		texts[key] = string(value)
	}
	return texts
}

// exec runs a line of shell as `kubectl exec` would, and returns its output.
func (c *container) exec(t *testing.T, line string) string {
	t.Helper()
	return harness.Program(t, "sh", "-ec", c.local.Replace(line)).With(c.command.Env...).With(pathWithRemit(t)).Expect(t, 0).Stdout
}

func pathWithRemit(t *testing.T) string {
	return "PATH=" + filepath.Dir(harness.RemitBinary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
}
