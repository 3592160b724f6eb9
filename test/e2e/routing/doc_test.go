// Package routing tests the way back from a denial to its commit, author and
// team, with a real Gitea, API server and Chromium. No Flux or Argo CD controller
// runs: Flux's own library applies, and the tests write status on the real CRDs.
package routing
