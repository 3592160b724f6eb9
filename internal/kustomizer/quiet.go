package kustomizer

import (
	"bytes"
	"errors"
	"io"
	"log"
	"os"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// quiet keeps kustomize from printing its warnings about deprecated fields and sortOptions. They
// name no file, and the reconcilers build such kustomizations all the same.
//
// Kustomize has no setting for this: it writes to os.Stderr and to the standard logger. So both are
// diverted from the moment that it reads such a kustomization until restore is called. Whatever
// else prints in that time must have taken os.Stderr before. Only a build that runs
// alone diverts them. Any other fails at such a kustomization, and must be run again alone.
type quiet struct {
	filesys.FileSystem
	alone bool
	// warns says that the build came to a kustomization that kustomize warns about.
	warns bool
	// stderr and logged are what was diverted. They are nil until then.
	stderr *os.File
	logged io.Writer
}

func (q *quiet) ReadFile(name string) ([]byte, error) {
	data, err := q.FileSystem.ReadFile(name)
	if q.logged != nil || !slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
		return data, err
	}
	if !causesWarning(data) {
		return data, err
	}
	if q.warns = true; !q.alone {
		return nil, errors.New("the build must run alone")
	}
	q.stderr, q.logged = os.Stderr, log.Writer()
	os.Stderr = nil // A write to a nil file fails quietly.
	log.SetOutput(withoutWarnings{q.logged})
	return data, err
}

// warnedFields spares most kustomizations from being parsed one more time.
var warnedFields = []string{"bases", "commonlabels", "imagetags", "patchesjson6902", "patchesstrategicmerge", "vars", "sortoptions"}

func causesWarning(kustomization []byte) bool {
	text := strings.ToLower(string(kustomization))
	mentionsOne := slices.ContainsFunc(warnedFields, func(field string) bool { return strings.Contains(text, field) })
	var k types.Kustomization
	return mentionsOne && k.Unmarshal(kustomization) == nil && (len(*k.CheckDeprecatedFields()) > 0 || k.SortOptions != nil)
}

func (q *quiet) restore() {
	if q.logged != nil {
		os.Stderr = q.stderr
		log.SetOutput(q.logged)
	}
}

// withoutWarnings passes on every line of a log but kustomize's.
type withoutWarnings struct{ io.Writer }

func (w withoutWarnings) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("well-defined vars that were never replaced")) || bytes.Contains(line, []byte("Sorting order is set both")) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}
