// Package agent tests remit agent against a real etcd, kube-apiserver and
// controller manager. One control plane serves all of TestAgent's stories, and
// each can run alone. The tests carry the e2e build tag; make e2e runs them.
package agent
