package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/pod-security-admission/api"
	podsecurity "k8s.io/pod-security-admission/policy"

	"github.com/remit/remit/bundles"
)

func init() {
	register("pod-security", (*bench).againstPodSecurity)
}

// againstPodSecurity sets the restricted pack beside the Go code that it mirrors. Both sides name the checks that each Pod fails.
func (b *bench) againstPodSecurity(ctx context.Context) error {
	g := b.generator()
	var requests []request
	for n := range b.amount(500) + b.amount(2000) {
		requests = append(requests, g.replica(g.workload(n)))
	}
	r := race{warmUp: requests[:b.amount(500)], timed: requests[b.amount(500):]}
	kubernetes, err := kubernetesEvaluator(requests)
	if err != nil {
		return err
	}
	pack, err := restrictedPack(ctx)
	if err != nil {
		return err
	}
	peer, want, err := r.run(kubernetes)
	if err != nil {
		return err
	}
	remit, got, err := r.run(pack)
	if err != nil {
		return err
	}
	if err := sameFindings("Kubernetes", want, got); err != nil {
		return err
	}
	b.table.row("A review of distinct Pods, the `pod-security-restricted` pack", "Kubernetes' own evaluator: "+peer.String(), remit.String(),
		fmt.Sprintf("%.0f× the time", float64(remit.time)/float64(peer.time)), "")
	return nil
}

// kubernetesEvaluator converts the requests' Pods beforehand, since the API server has them as Go values already.
func kubernetesEvaluator(requests []request) (evaluator, error) {
	// A result does not say which check gave it, so each check is made to put its name in the reason.
	checks := podsecurity.DefaultChecks()
	for _, check := range checks {
		for i, version := range check.Versions {
			check.Versions[i].CheckPod = func(metadata *metav1.ObjectMeta, spec *corev1.PodSpec) podsecurity.CheckResult {
				result := version.CheckPod(metadata, spec)
				result.ForbiddenReason = string(check.ID)
				return result
			}
		}
	}
	theirs, err := podsecurity.NewEvaluator(checks, nil)
	if err != nil {
		return nil, err
	}
	name := func(req request) string { return bundles.Object(req.object("object")).Text("metadata", "name") }
	pods := map[string]*corev1.Pod{}
	for _, req := range requests {
		pods[name(req)] = &corev1.Pod{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(req.object("object"), pods[name(req)]); err != nil {
			return nil, err
		}
	}
	return func(req request) (func() []string, error) {
		pod := pods[name(req)]
		results := theirs.EvaluatePod(api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}, &pod.ObjectMeta, &pod.Spec)
		return func() (failed []string) {
			for _, result := range results {
				if !result.Allowed {
					failed = append(failed, result.ForbiddenReason)
				}
			}
			return failed
		}, nil
	}, nil
}

// checkName matches the end of a message of the pack, which names the check in brackets.
var checkName = regexp.MustCompile(`^.*\((\w+)\)$`)

func restrictedPack(ctx context.Context) (evaluator, error) {
	files, err := packFiles("pod-security-restricted", "")
	if err != nil {
		return nil, err
	}
	compiled, report := bundles.Compile(files)
	if compiled == nil {
		return nil, fmt.Errorf("the pack does not compile: %v", report.Problems)
	}
	bundle := compiled.Bundle(bundles.GateCluster)
	return func(req request) (func() []string, error) {
		verdict := bundle.Review(ctx, bundles.Review{Object: req.object("object"), Stage: bundles.StageAdmission, NoCache: true})
		return func() (failed []string) {
			for _, f := range verdict.Findings {
				failed = append(failed, checkName.ReplaceAllString(f.Message, "$1"))
			}
			slices.Sort(failed)
			return slices.Compact(failed)
		}, ctx.Err()
	}, nil
}
