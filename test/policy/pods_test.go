package policy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

type fields = map[string]any

// podGenerator makes Pods as JSON. Each starts as a restricted one, and each of its
// fields is then, with some probability, dropped, made null or given another value.
type podGenerator struct {
	random *rand.Rand
	chance float64
}

func (g podGenerator) pick(choices ...any) any { return choices[g.random.IntN(len(choices))] }

func (g podGenerator) vary(object fields, choices map[string][]any) fields {
	for _, key := range slices.Sorted(maps.Keys(choices)) {
		if g.random.Float64() >= g.chance {
			continue
		}
		switch n := g.random.IntN(len(choices[key]) + 2); n {
		case 0:
			delete(object, key)
		case 1:
			object[key] = nil
		default:
			object[key] = choices[key][n-2]
		}
	}
	return object
}

func (g podGenerator) several(least int, item func(i int) any) []any {
	items := []any{}
	for i := range least + g.random.IntN(2) {
		items = append(items, item(i))
	}
	return items
}

func (g podGenerator) pod() fields {
	booleans := []any{true, false}
	spec := g.vary(fields{"securityContext": g.podContext(), "containers": g.containers("app", 1)}, map[string][]any{
		"hostNetwork": booleans, "hostPID": booleans, "hostIPC": booleans, "hostUsers": {true, false, false},
		"os":              {fields{"name": "windows"}, fields{"name": "windows"}, fields{"name": "linux"}},
		"securityContext": {fields{}}, "initContainers": {g.containers("init", 0)}, "ephemeralContainers": {g.containers("debug", 0)},
		"volumes": {g.several(1, g.volume), g.several(1, g.volume)},
	})
	profiles := []any{"", "unconfined", "runtime/default", "docker/default", "localhost/mine", "runtime/default2"}
	annotations := fields{}
	for _, key := range []string{
		"container.apparmor.security.beta.kubernetes.io/app0", "container.apparmor.security.beta.kubernetes.io/nobody",
		"container.seccomp.security.alpha.kubernetes.io/app0", "container.seccomp.security.alpha.kubernetes.io/nobody",
		"seccomp.security.alpha.kubernetes.io/pod", "example.com/profile",
	} {
		g.vary(annotations, map[string][]any{key: profiles})
	}
	return fields{"apiVersion": "v1", "kind": "Pod", "metadata": fields{"name": "pod", "annotations": annotations}, "spec": spec}
}

func (g podGenerator) volume(i int) any {
	volume := fields{"name": fmt.Sprint("volume", i)}
	for range 1 + g.random.IntN(2) {
		source := g.pick("hostPath", "hostPath", "nfs", "gitRepo", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral",
			"image", "persistentVolumeClaim", "projected", "secret")
		volume[fmt.Sprint(source)] = g.pick(fields{}, fields{}, fields{}, nil)
	}
	return volume
}

// sharedContext gives the choices for the fields that a Pod's and a container's security context both have.
func (g podGenerator) sharedContext() map[string][]any {
	profiles := []any{fields{}, fields{"type": "Unconfined"}, fields{"type": "RuntimeDefault"}, fields{"type": "Localhost"}}
	return map[string][]any{
		"runAsNonRoot": {true, false}, "runAsUser": {0, 1000}, "seccompProfile": profiles, "appArmorProfile": profiles,
		"windowsOptions": {fields{}, fields{"hostProcess": true}, fields{"hostProcess": false}},
		"seLinuxOptions": {
			fields{"type": g.pick("", "container_t", "container_init_t", "container_kvm_t", "spc_t")}, fields{"type": "container_engine_t"},
			fields{"user": g.pick("", "system_u")}, fields{"role": g.pick("", "system_r")}, fields{"level": "s0"},
		},
	}
}

func (g podGenerator) podContext() fields {
	choices := g.sharedContext()
	sysctl := func(int) any {
		return fields{"value": "1", "name": g.pick("kernel.shm_rmid_forced", "kernel.msgmax", "net.ipv4.ip_local_reserved_ports", "net/ipv4/tcp_syncookies",
			"net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_rmem", "net.ipv4.tcp_notsent_lowat", "net.ipv4.tcp_slow_start_after_idle")}
	}
	choices["sysctls"] = []any{g.several(1, sysctl), g.several(1, sysctl), g.several(0, sysctl)}
	return g.vary(fields{"runAsNonRoot": true, "seccompProfile": fields{"type": "RuntimeDefault"}}, choices)
}

func (g podGenerator) containers(prefix string, least int) []any {
	return g.several(least, func(i int) any {
		choices := g.sharedContext()
		choices["privileged"], choices["allowPrivilegeEscalation"] = []any{true, false}, []any{true}
		choices["procMount"], choices["capabilities"] = []any{"Default", "Unmasked", ""}, []any{fields{}}
		capabilities := g.vary(fields{"drop": []any{"ALL"}}, map[string][]any{
			"drop": {[]any{}, []any{"all"}, []any{"NET_RAW", "ALL"}},
			"add":  {[]any{"NET_BIND_SERVICE"}, []any{"CHOWN"}, []any{"KILL", "NET_RAW"}, []any{"CAP_CHOWN"}},
		})
		context := g.vary(fields{"allowPrivilegeEscalation": false, "capabilities": capabilities}, choices)
		return g.vary(fields{"name": fmt.Sprint(prefix, i), "securityContext": context}, map[string][]any{
			"securityContext": {fields{}}, "ports": {[]any{fields{"containerPort": 80}, fields{"hostPort": g.pick(0, 80, 80, nil)}}},
			"livenessProbe": {g.handler()}, "readinessProbe": {g.handler()}, "startupProbe": {g.handler()},
			"lifecycle": {fields{"postStart": g.handler()}, fields{"preStop": g.handler()}},
		})
	})
}

func (g podGenerator) handler() fields {
	return fields{fmt.Sprint(g.pick("httpGet", "tcpSocket")): fields{"host": g.pick("", nil, "192.0.2.1")}}
}
