package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/remit/remit/internal/api"
)

// Tag is something that a denial can be found by.
type Tag struct{ name, value string }

// TagOpenIn finds the sightings that have not ended in a cluster.
func TagOpenIn(cluster string) Tag { return Tag{"open-in", cluster} }

// TagOpenUnit finds the sightings for which a unit's status is evidence.
func TagOpenUnit(cluster string, unit api.Unit) Tag {
	return Tag{"open-unit", cluster + " " + unit.String()}
}

// tagRefusedUnitIn names the tag whose value is a cluster in which the sighting stops a unit.
const tagRefusedUnitIn = "refused-unit-in"

// TagCommit finds the denials that are blamed on a commit.
func TagCommit(repository, commit string) Tag { return Tag{"commit", repository + " " + commit} }

// TagPull finds the denials that are blamed on a pull request.
func TagPull(repository string, number int) Tag {
	return Tag{"pull", fmt.Sprint(repository, " ", number)}
}

// TagProposals finds a repository's denials that await a pull request from the server, or have one open.
func TagProposals(repository string) Tag { return Tag{"proposal", repository} }

// facetAll is the facet that every denial has. A facet is a tag by which denials are also listed and counted.
var facetAll = Tag{"all", "all"}

// facetRuleIn finds the denials in which that very cluster reported that rule.
func facetRuleIn(cluster, rule string) Tag { return Tag{"cluster-rule", cluster + " " + rule} }

// tagSet holds tags as they are stored.
type tagSet map[Tag]bool

func (set tagSet) add(name string, values ...string) {
	for _, value := range values {
		if value != "" {
			set[Tag{name, storable(indexed(value))}] = true
		}
	}
}

func (set tagSet) addTag(tag Tag) { set.add(tag.name, tag.value) }

// terms is all that one sighting, or a denial without its sightings, is found by.
type terms struct{ tags, facets tagSet }

func termsOfDenial(d api.Denial) terms {
	t := terms{tagSet{}, tagSet{facetAll: true}}
	t.facets.add("namespace", d.Object.Namespace)
	if d.Object.Kind == "Namespace" {
		t.facets.add("namespace", d.Object.Name)
	}
	t.facets.add("team", d.TeamLabels()...)
	t.facets.add("rule", d.Rules()...)
	t.tags.add("word", wordsOf(d)...)
	if d.AwaitsProposal() || d.Proposal != nil && d.Proposal.State == api.ProposalOpen {
		t.tags.addTag(TagProposals(d.Attribution.Repository))
	}
	if commit := d.Attribution.Commit; commit != nil {
		t.tags.addTag(TagCommit(d.Attribution.Repository, commit.ID))
		t.facets.add("author", commit.Pusher)
		if pull := commit.Pull; pull != nil {
			t.tags.addTag(TagPull(d.Attribution.Repository, pull.Number))
			t.facets.add("author", pull.Author)
		}
	}
	return t
}

func termsOfSighting(s api.Sighting) terms {
	t := terms{tagSet{}, tagSet{}}
	t.facets.add("cluster", s.Cluster)
	for _, v := range s.Violations {
		t.facets.addTag(facetRuleIn(s.Cluster, v.Rule))
	}
	t.tags.add("refusal", s.DenialID)
	// A double click selects the digest in remit-0a1b2c3d4e5f without the gate's name.
	t.tags.add("word", s.DenialID[strings.LastIndex(s.DenialID, "-")+1:])
	if s.Ended != nil {
		return t
	}
	t.tags.addTag(TagOpenIn(s.Cluster))
	if s.Unit != nil && s.Kind == api.SightingApply {
		t.tags.addTag(TagOpenUnit(s.UnitCluster(), *s.Unit))
		if s.Unenforced == nil {
			t.tags.add(tagRefusedUnitIn, s.UnitCluster())
		}
	}
	return t
}

// wholeDenial is the place of the tags that belong to no one sighting.
const wholeDenial = -1

// indexChange collects what a change to one record means for its tags and facets.
type indexChange struct {
	record Record
	// stalePlaces are those whose tags are dropped, before tagRows are added.
	stalePlaces []int
	tagRows     [][]any
	// A lost facet stays if another of the denial's sightings still has it.
	gained, lost tagSet
	moved        bool // To another bucket.
}

func (c *indexChange) add(place int, was, is terms) {
	if !maps.Equal(was.tags, is.tags) {
		if len(was.tags) > 0 {
			c.stalePlaces = append(c.stalePlaces, place)
		}
		for tag := range is.tags {
			c.tagRows = append(c.tagRows, []any{c.record.ID, place, tag.name, tag.value})
		}
	}
	if c.gained == nil {
		c.gained, c.lost = tagSet{}, tagSet{}
	}
	for facet := range is.facets {
		if !was.facets[facet] {
			c.gained[facet] = true
		}
	}
	for facet := range was.facets {
		if !is.facets[facet] {
			c.lost[facet] = true
		}
	}
}

func (c *indexChange) addSighting(stored sightingRow, s api.Sighting) error {
	var was terms
	if stored.body != "" {
		var old api.Sighting
		if err := json.Unmarshal([]byte(stored.body), &old); err != nil {
			return err
		}
		was = termsOfSighting(old)
	}
	c.add(stored.place, was, termsOfSighting(s))
	return nil
}

func (c *indexChange) addRecord(storedBody string) error {
	var was terms
	if storedBody != "" {
		var old api.Denial
		if err := json.Unmarshal([]byte(storedBody), &old); err != nil {
			return err
		}
		was = termsOfDenial(old)
		c.moved = bucketOf(old) != bucketOf(c.record.Denial) || !old.Opened.Equal(c.record.Opened)
	}
	c.add(wholeDenial, was, termsOfDenial(c.record.Denial))
	return nil
}

func (tx *Tx) index(ctx context.Context, c indexChange) error {
	for _, place := range c.stalePlaces {
		if _, err := tx.exec(ctx, `DELETE FROM denial_tags WHERE denial = $1 AND place = $2`, c.record.ID, place); err != nil {
			return err
		}
	}
	if err := tx.insert(ctx, `denial_tags (denial, place, name, value)`, c.tagRows, `ON CONFLICT DO NOTHING`); err != nil {
		return err
	}
	if err := tx.dropLostFacets(ctx, c.record.ID, c.lost); err != nil {
		return err
	}
	if c.moved {
		if err := tx.moveFacets(ctx, c.record.Denial); err != nil {
			return err
		}
	}
	return tx.addFacets(ctx, c.record.Denial, c.gained)
}

// dropLostFacets reads every sighting if one of them has lost a facet, which takes a rename or a return under other rules.
func (tx *Tx) dropLostFacets(ctx context.Context, id string, lost tagSet) error {
	for facet := range lost {
		if facet.name != "cluster" && facet.name != "cluster-rule" {
			continue
		}
		r, err := tx.Record(ctx, id)
		if err != nil {
			return err
		}
		for _, s := range r.Sightings {
			for kept := range termsOfSighting(s).facets {
				delete(lost, kept)
			}
		}
		break
	}
	for facet := range lost {
		if err := tx.dropFacets(ctx, `denial = $1 AND name = $2 AND value = $3`, id, facet.name, facet.value); err != nil {
			return err
		}
	}
	return nil
}
