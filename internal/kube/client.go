// Package kube is the agent's connection to the API server.
//
// [Connect] gives a [Client], which reads any kind, watches it, and keeps the
// agent's own Secrets. A request that RBAC refuses comes back with the command
// that grants it. A [Catalog] says which kinds the cluster serves.
package kube

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

// FieldManager is the name under which the agent writes.
const FieldManager = "remit-agent"

// Namespaces is the resource that holds Namespaces.
var Namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

// Client talks to one API server. It is safe for concurrent use.
type Client struct {
	// Host is the API server's address.
	Host string
	// Namespace holds the agent's own Secrets and Lease.
	Namespace string
	Dynamic   dynamic.Interface
	Webhooks  admissionclient.ValidatingWebhookConfigurationInterface

	raw       rest.Interface
	core      coreclient.CoreV1Interface
	leases    coordinationclient.LeasesGetter
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient
}

// Connect uses the kubeconfig file or, when that is "", the Pod's service
// account. It never falls back to ~/.kube/config: an agent changes the cluster
// that it is pointed at.
func Connect(kubeconfig, namespace string) (*Client, error) {
	config, err := loadConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.UserAgent = FieldManager
	config.QPS = -1 // The API server's own flow control is the better judge.
	config.WarningHandler = rest.NoWarnings{}
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	c := &Client{Host: config.Host, Namespace: namespace}
	if c.raw, err = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), transport); err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	c.Dynamic = dynamic.New(c.raw)
	// These differ from the first only in their API group, so they cannot fail where it did not.
	c.core = coreclient.NewForConfigOrDie(config)
	c.leases = coordinationclient.NewForConfigOrDie(config)
	c.Webhooks = admissionclient.NewForConfigOrDie(config).ValidatingWebhookConfigurations()
	c.metadata = metadata.NewForConfigOrDie(config)
	c.discovery = discovery.NewDiscoveryClientForConfigOrDie(config)
	return c, nil
}

func loadConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, diag.WithHint(fmt.Errorf("find the cluster: %w", err), "outside a cluster, pass --kubeconfig FILE")
		}
		return config, nil
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, diag.WithHint(fmt.Errorf("read kubeconfig %s: %w", kubeconfig, err),
			"check that `kubectl --kubeconfig "+kubeconfig+" version` works")
	}
	return config, nil
}

// EnsureNamespace creates the agent's namespace if it is missing.
func (c *Client) EnsureNamespace(ctx context.Context) error {
	_, err := c.core.Namespaces().Get(ctx, c.Namespace, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return Explain(err, Namespaces.GroupResource(), "get")
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}}
	_, err = c.core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: FieldManager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return diag.WithHint(fmt.Errorf("namespace %s does not exist and cannot be created: %w", c.Namespace, err),
			"run `kubectl create namespace "+c.Namespace+"`, or name another with --namespace")
	}
	return nil
}

// Get reads one live object. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (bundles.Object, error) {
	if name == "" || len(rest.IsValidPathSegmentName(name)) > 0 || len(rest.IsValidPathSegmentName(namespace)) > 0 {
		return nil, nil // Such names come from references in objects, and nothing can have one.
	}
	object, err := c.Dynamic.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, Explain(err, resource.GroupResource(), "get")
	}
	return object.Object, nil
}

// Select reads the first few hundred objects of a namespace that match a field selector. It needs the grant to list, and not that to get.
func (c *Client) Select(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string) ([]bundles.Object, error) {
	list, err := c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector, Limit: fewestPerPage})
	if err != nil {
		return nil, Explain(err, resource.GroupResource(), "list")
	}
	objects := make([]bundles.Object, len(list.Items))
	for i, item := range list.Items {
		objects[i] = item.Object
	}
	return objects, nil
}

// EditSecret passes the data of one of the agent's Secrets to edit, and stores
// it if edit reports a change. When another replica wrote first, edit runs
// again on what that one wrote.
func (c *Client) EditSecret(ctx context.Context, name string, edit func(data map[string][]byte) (changed bool, err error)) error {
	secrets := c.core.Secrets(c.Namespace)
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			secret, err = secrets.Patch(ctx, name, types.ApplyPatchType, Empty("v1", "Secret", name), CreateOnly)
		}
		if err != nil {
			return err
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		if changed, err := edit(secret.Data); err != nil || !changed {
			return err
		}
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: FieldManager})
		return err
	})
	if err == nil {
		return nil
	}
	err = fmt.Errorf("keep Secret %s/%s: %w", c.Namespace, name, err)
	if apierrors.IsForbidden(err) {
		return diag.WithHint(err, "grant get, create, patch and update on that Secret, as deploy/agent/rbac.yaml does")
	}
	return err
}

// CreateOnly are the options with which to apply [Empty].
var CreateOnly = metav1.PatchOptions{FieldManager: FieldManager + "-create"}

// Empty is an apply patch that creates an object and changes none that exists.
// RBAC can limit such a creation to one name, which it cannot do for a POST.
func Empty(apiVersion, kind, name string) []byte {
	return fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"labels":{"app.kubernetes.io/managed-by":%q}}}`,
		apiVersion, kind, name, FieldManager)
}

// Explain says which grant is missing if err is RBAC's refusal, and returns any other error as it is.
func Explain(err error, resource schema.GroupResource, verbs ...string) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	list := strings.Join(verbs, ",")
	role := "remit-agent-" + strings.Join(verbs, "-") + "-" + resource.Resource
	return diag.WithHint(fmt.Errorf("the agent lacks the RBAC grant to %s %s: %w", list, resource, err),
		fmt.Sprintf("kubectl create clusterrole %[1]s --verb=%[2]s --resource=%[3]s && "+
			"kubectl create clusterrolebinding %[1]s --clusterrole=%[1]s --serviceaccount=remit-system:remit-agent", role, list, resource))
}
