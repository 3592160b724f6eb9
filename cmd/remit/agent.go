package main

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent"
)

func init() { register(newAgentCommand) }

const garbageAllowance = 48 << 20

type agentFlags struct {
	agent.Options
	source                                       sourceFlags
	reportTo, failurePolicy, clientCA, logFormat string
}

func newAgentCommand() *cobra.Command {
	var f agentFlags
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Enforce the cluster bundle in a cluster",
		Long: `Enforce the cluster bundle on every write to a cluster, audit what is stored,
watch Flux and Argo CD, and report to the server.

The agent registers its own webhook, which refuses matching writes while no
agent answers. To remove it: kubectl delete validatingwebhookconfiguration remit`,
		Example: `  # Try a policy on a local cluster.
  remit agent --policy policy --kubeconfig kubeconfig --cluster dev --data .dev/agent \
    --listen 127.0.0.1:8443 --webhook-url https://127.0.0.1:8443

  # In a Pod, with the token in REMIT_TOKEN.
  remit agent --server https://remit.example.com --trust signing.pub --cluster prod --data /data

  # Enforce nothing: only audit, and report what other gates deny.
  remit agent --observe --server https://remit.example.com --trust signing.pub --cluster prod --data /data`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(cmd); err != nil {
				return err
			}
			if err := f.complete(cmd); err != nil {
				return err
			}
			// Go collects garbage whenever the heap has doubled, which with a small policy is every hundred reviews.
			// This block is never touched, so it takes no memory, and it lets as much garbage gather between collections.
			defer runtime.KeepAlive(make([]byte, garbageAllowance))
			return agent.Run(cmd.Context(), f.Options)
		},
	}
	f.add(cmd)
	requireFlags(cmd, "data")
	return cmd
}

func (f *agentFlags) add(cmd *cobra.Command) {
	f.source.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.Cluster, "cluster", "", "this cluster's `name` in remit.yaml and in reports")
	flags.StringVar(&f.DataDir, "data", "", "`folder` for unsent reports and a copy of the bundle")
	flags.StringVar(&f.Kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: the Pod's service account)")
	flags.StringVar(&f.Namespace, "namespace", "remit-system", "`namespace` of the agent's Service, Secrets and Lease")
	flags.StringVar(&f.Listen, "listen", ":8443", "`address` for the webhook, probes and metrics, over TLS (plain with --observe)")
	flags.StringVar(&f.MetricsListen, "metrics-listen", "", "`address` for probes and metrics without TLS")
	flags.StringVar(&f.WebhookURL, "webhook-url", "", "`URL` at which the API server reaches an agent outside the cluster")
	flags.StringVar(&f.CertDir, "cert-dir", "", "`folder` with tls.crt, tls.key and ca.crt (default: make and rotate a certificate)")
	flags.StringVar(&f.clientCA, "client-ca", "", "take reviews only from clients that the authority in this PEM `file` vouches for")
	flags.StringVar(&f.reportTo, "report-to", "", "`URL` of the server to report to (default: --server)")
	flags.BoolVar(&f.Observe, "observe", false, "run no webhook: only audit, and watch the reconcilers")
	choiceFlag(cmd, &f.failurePolicy, "failure-policy", "what becomes of a write when the agent or a rule fails", "fail", "ignore")
	flags.StringArrayVar(&f.ExcludedNamespaces, "exclude-namespace", []string{"kube-system"}, "`namespace` to leave alone, beside the agent's own (repeatable)")
	flags.StringArrayVar(&f.InventoryKinds, "inventory-kind", nil, "`group/Kind` to watch for a rule that computes the kind it reads (repeatable)")
	flags.DurationVar(&f.RuleBudget, "rule-budget", 2*time.Second, "longest `time` for one rule on one object")
	flags.DurationVar(&f.AuditInterval, "audit-interval", 5*time.Minute, "`time` between audits; 0 turns them off")
	flags.StringVar(&f.ArgoNamespace, "argocd-namespace", "argocd", "Argo CD's own `namespace`")
	flags.StringArrayVar(&f.Reconcilers, "reconciler-user", nil, "further `username` that applies from git (repeatable)")
	choiceFlag(cmd, &f.logFormat, "log-format", "log format", "text", "json")
}

func (f *agentFlags) check(cmd *cobra.Command) error {
	switch {
	case f.Kubeconfig != "" && f.WebhookURL == "" && !f.Observe:
		return usageErrorf(cmd, "--kubeconfig needs --webhook-url, the address at which the API server reaches this agent, or --observe")
	case f.DataDir == "" || f.Namespace == "":
		return usageErrorf(cmd, "--data and --namespace cannot be empty")
	case f.RuleBudget <= 0:
		return usageErrorf(cmd, "--rule-budget must be above zero")
	case f.AuditInterval < 0:
		return usageErrorf(cmd, "--audit-interval cannot be negative")
	}
	return nil
}

// complete fills in the options that are not plain flags.
func (f *agentFlags) complete(cmd *cobra.Command) (err error) {
	f.Version, f.FailOpen = version(), f.failurePolicy == "ignore"
	f.Log = serviceLog(cmd.ErrOrStderr(), f.logFormat)
	if f.Source, err = f.source.open(cmd); err != nil {
		return err
	}
	if f.Source.PolicyDir != "" {
		// A folder has no saved bundle to fall back on, so its problems are shown at once.
		if _, err := f.source.load(cmd, bundles.GateCluster); err != nil {
			return err
		}
	}
	if f.reportTo != "" || f.Source.Server != nil {
		server := f.source.server
		server.address = cmp.Or(f.reportTo, server.address)
		if f.ReportTo, err = server.connect(); err != nil {
			return err
		}
	}
	if f.clientCA == "" {
		return nil
	}
	authorities, err := readSmallFile(f.clientCA)
	if err != nil {
		return fmt.Errorf("reading --client-ca: %w", err)
	}
	if f.ClientCAs = x509.NewCertPool(); !f.ClientCAs.AppendCertsFromPEM(authorities) {
		return fmt.Errorf("%s holds no PEM certificate", f.clientCA)
	}
	return nil
}
