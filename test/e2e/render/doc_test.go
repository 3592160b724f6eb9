// Package render_test compares Remit's renderer with kustomize, helm and flux. It needs the e2e build tag.
package render_test
