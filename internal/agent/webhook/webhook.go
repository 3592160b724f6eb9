// Package webhook keeps the agent's ValidatingWebhookConfiguration.
//
// [Rules] derives from a bundle the requests that the API server must send, and
// [Register] makes the live configuration say so. A configuration that carries
// the [BreakGlass] annotation is kept empty.
package webhook

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/kube"
)

const (
	// ConfigurationName names the ValidatingWebhookConfiguration.
	ConfigurationName = "remit"
	// Name is what the API server calls the webhook in its messages.
	Name = "policy.remit.internal"
	// BreakGlass is the annotation that switches the webhook off. Its value is the reason.
	BreakGlass = "remit.internal/break-glass"
	// Path is where the agent takes reviews.
	Path = "/validate"
	// TimeoutSeconds is how long the API server waits for an answer.
	TimeoutSeconds = 3

	service = "remit-agent"
)

// Address is how the API server reaches the agent.
type Address struct {
	// Host is the name that the serving certificate must carry.
	Host   string
	config admissionv1.WebhookClientConfig
}

// InCluster is the address of the agent's Service.
func InCluster(namespace string) Address {
	reference := &admissionv1.ServiceReference{Namespace: namespace, Name: service, Path: new(Path), Port: new(int32(443))}
	return Address{Host: service + "." + namespace + ".svc", config: admissionv1.WebhookClientConfig{Service: reference}}
}

// ParseURL gives the address of an agent outside the cluster.
func ParseURL(raw string) (Address, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" ||
		(strings.Trim(u.Path, "/") != "" && u.Path != Path) {
		return Address{}, diag.WithHint(fmt.Errorf("--webhook-url must be https://HOST:PORT"),
			"give the address at which the API server reaches --listen, such as https://127.0.0.1:8443")
	}
	u.Path = Path
	return Address{Host: u.Hostname(), config: admissionv1.WebhookClientConfig{URL: new(u.String())}}, nil
}

// Config is all that the configuration depends on.
type Config struct {
	Address            Address
	CABundle           []byte
	Rules              []admissionv1.RuleWithOperations
	ExcludedNamespaces []string
	FailOpen           bool
}

// webhooks spells out every default, so that an unchanged configuration compares equal.
func (c Config) webhooks() []admissionv1.ValidatingWebhook {
	client := c.Address.config
	client.CABundle = c.CABundle
	onFailure := admissionv1.Fail
	if c.FailOpen {
		onFailure = admissionv1.Ignore
	}
	return []admissionv1.ValidatingWebhook{{
		Name:          Name,
		ClientConfig:  client,
		Rules:         c.Rules,
		FailurePolicy: &onFailure,
		MatchPolicy:   new(admissionv1.Equivalent),
		// The API server sets this label, so no namespace can opt itself out.
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: c.ExcludedNamespaces},
		}},
		ObjectSelector:          &metav1.LabelSelector{},
		SideEffects:             new(admissionv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(TimeoutSeconds)),
		AdmissionReviewVersions: []string{"v1"},
	}}
}

// Register creates the configuration and, with overwrite, corrects one that
// differs. It reports whether the glass is broken.
func Register(ctx context.Context, client *kube.Client, config Config, overwrite bool) (glassBroken bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := client.Webhooks.Get(ctx, ConfigurationName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			empty := kube.Empty("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", ConfigurationName)
			live, err = client.Webhooks.Patch(ctx, ConfigurationName, types.ApplyPatchType, empty, kube.CreateOnly)
		}
		if err != nil {
			return err
		}
		wanted := config.webhooks()
		if _, glassBroken = live.Annotations[BreakGlass]; glassBroken {
			wanted = nil
		} else if len(live.Webhooks) > 0 && !overwrite {
			return nil
		}
		if equality.Semantic.DeepEqual(live.Webhooks, wanted) {
			return nil
		}
		live.Webhooks = wanted
		_, err = client.Webhooks.Update(ctx, live, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		return err
	})
	if err != nil {
		resource := admissionv1.Resource("validatingwebhookconfigurations")
		return false, fmt.Errorf("register the webhook: %w", kube.Explain(err, resource, "get", "create", "patch", "update"))
	}
	return glassBroken, nil
}

// Registered reports whether the API server is known to send reviews to some agent.
func Registered(ctx context.Context, client *kube.Client) bool {
	live, err := client.Webhooks.Get(ctx, ConfigurationName, metav1.GetOptions{})
	return err == nil && len(live.Webhooks) > 0
}

// Off reports whether the API server is known to send reviews to no agent.
func Off(ctx context.Context, client *kube.Client) bool {
	live, err := client.Webhooks.Get(ctx, ConfigurationName, metav1.GetOptions{})
	return apierrors.IsNotFound(err) || err == nil && len(live.Webhooks) == 0
}
