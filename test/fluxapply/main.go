// Command fluxapply applies the manifests on standard input as Flux's
// kustomize-controller does, with the library that it uses: in stages, each
// dry-run first.
//
// It prints what the controller would put into the Ready condition: the error,
// if there is one, and then the objects that changed. It is a module of its own
// so that the product does not depend on Flux's libraries.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func main() {
	name := flag.String("name", "", "the Kustomization's name")
	namespace := flag.String("namespace", "flux-system", "the Kustomization's namespace")
	force := flag.Bool("force", false, "replace an object that cannot be updated, as spec.force does")
	flag.Parse()
	log.SetLogger(logr.Discard())

	changes, err := apply(*name, *namespace, *force)
	if err != nil {
		fmt.Println(err)
	}
	for _, change := range changes {
		if change.Action != ssa.UnchangedAction {
			fmt.Println(change)
		}
	}
	if err != nil {
		os.Exit(1)
	}
}

func apply(name, namespace string, force bool) ([]ssa.ChangeSetEntry, error) {
	objects, err := utils.ReadObjects(os.Stdin)
	if err != nil {
		return nil, err
	}
	if err := normalize.UnstructuredList(objects); err != nil {
		return nil, err
	}
	manager, err := connect()
	if err != nil {
		return nil, err
	}
	manager.SetOwnerLabels(objects, name, namespace)
	options := ssa.DefaultApplyOptions()
	options.Force, options.WaitInterval = force, 200*time.Millisecond
	changes, err := manager.ApplyAllStaged(context.Background(), objects, options)
	return changes.Entries, err
}

func connect() (*ssa.ResourceManager, error) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	cluster, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	poller := polling.NewStatusPoller(cluster, cluster.RESTMapper(), polling.Options{})
	manager := ssa.NewResourceManager(cluster, poller, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})
	manager.SetConcurrency(4)
	return manager, nil
}
