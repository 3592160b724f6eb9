// Package install tests what deploy/ holds, and follows docs/install.md on a real API server, Gitea and Flux.
package install
