package report

import (
	"io"
	"net/url"
	"path"
	"strings"

	"github.com/remit/remit/internal/diag"
)

// The part of SARIF 2.1.0 that code scanning reads.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		ColumnKind  string            `json:"columnKind"`
		Results     []sarifResult     `json:"results"`
	}
	sarifInvocation struct {
		ExecutionSuccessful bool `json:"executionSuccessful"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
		Help             sarifText `json:"help,omitzero"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID           string          `json:"ruleId"`
		RuleIndex        int             `json:"ruleIndex"`
		Level            string          `json:"level"`
		Message          sarifText       `json:"message"`
		Locations        []sarifLocation `json:"locations,omitempty"`
		RelatedLocations []sarifLocation `json:"relatedLocations,omitempty"`
	}
	sarifLocation struct {
		ID       int `json:"id,omitempty"`
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine   int `json:"startLine"`
				StartColumn int `json:"startColumn,omitempty"`
			} `json:"region,omitzero"`
		} `json:"physicalLocation"`
		Message sarifText `json:"message,omitzero"`
	}
)

// sarifLinks keeps a viewer from making a link of [text](target) in a message.
var sarifLinks = strings.NewReplacer("](", `]\(`)

func writeSARIF(w io.Writer, annotations []annotation, decided bool) error {
	run := sarifRun{Invocations: []sarifInvocation{{decided}}, ColumnKind: "unicodeCodePoints", Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "remit", []sarifRule{}
	index := map[string]int{}
	for _, a := range annotations {
		if _, listed := index[a.rule]; !listed {
			index[a.rule] = len(driver.Rules)
			driver.Rules = append(driver.Rules, sarifRule{ID: a.rule, ShortDescription: sarifText{a.rule}, Help: sarifText{a.help}})
		}
		// A fix that is particular to one finding is no help for the others.
		if rule := &driver.Rules[index[a.rule]]; rule.Help.Text != a.help {
			rule.Help = sarifText{}
		}
		result := sarifResult{RuleID: a.rule, RuleIndex: index[a.rule], Level: string(a.level), Message: sarifText{sarifLinks.Replace(a.text)}}
		if a.level == diag.Notice {
			result.Level = "note"
		}
		result.Locations = []sarifLocation{sarifPlace(a.Position)}
		for i, hop := range a.chain {
			related := sarifPlace(hop.Position)
			related.ID, related.Message = i+1, sarifText{sarifLinks.Replace(hop.Note)}
			result.RelatedLocations = append(result.RelatedLocations, related)
		}
		run.Results = append(run.Results, result)
	}
	return WriteJSON(w, sarifLog{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{run}})
}

// sarifPlace puts what belongs to no file on the repository's root, because code
// scanning rejects a whole upload if one result has no location.
func sarifPlace(at diag.Position) sarifLocation {
	if at.File == "" {
		at = diag.Position{File: ".", Line: 1}
	}
	uri := url.URL{Path: at.File}
	if path.IsAbs(at.File) {
		uri.Scheme = "file"
	}
	var location sarifLocation
	location.Physical.Artifact.URI = uri.String()
	location.Physical.Region.StartLine, location.Physical.Region.StartColumn = at.Line, at.Column
	return location
}
