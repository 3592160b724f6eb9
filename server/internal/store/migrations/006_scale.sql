-- A denial's sightings and timeline leave its body, so that one cluster's report costs the same however
-- many clusters share the denial. They are moved when the database is opened, as index_version is behind.
-- The column is renamed so that a replica of an earlier version fails rather than misread a record.
ALTER TABLE denials RENAME COLUMN body TO record;
ALTER TABLE denials ADD COLUMN sightings BIGINT NOT NULL DEFAULT 0;
ALTER TABLE denials ADD COLUMN notes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE denials ADD COLUMN cause_key TEXT NOT NULL DEFAULT '';
ALTER TABLE denials ADD COLUMN urgency BIGINT NOT NULL DEFAULT 0;
ALTER TABLE denials ADD COLUMN first_cluster TEXT NOT NULL DEFAULT '';
DROP INDEX denials_listed;
DROP INDEX denials_object;
DROP INDEX denials_due;
CREATE INDEX denials_object ON denials (object, cause_key);
CREATE INDEX denials_due ON denials (lane, urgency, first_cluster, due) WHERE due > 0;
CREATE INDEX denials_resolved ON denials (last_news) WHERE state = 'resolved';

-- Weight is 0 once a sighting has ended, and otherwise grows with what it means for the denial's standing.
CREATE TABLE sightings (
    denial   TEXT    NOT NULL REFERENCES denials (id) ON DELETE CASCADE,
    place    BIGINT  NOT NULL,
    object   TEXT    NOT NULL,
    cluster  TEXT    NOT NULL,
    weight   BIGINT  NOT NULL,
    pairable BOOLEAN NOT NULL,
    body     TEXT    NOT NULL,
    PRIMARY KEY (denial, place)
);
CREATE INDEX sightings_object ON sightings (object, cluster);
CREATE INDEX sightings_pairable ON sightings (object) WHERE pairable;
CREATE INDEX sightings_weight ON sightings (denial, weight);

-- When each cluster's last audit began. It stands for the last-seen time of all that the audit found again.
CREATE TABLE cluster_audits (
    cluster TEXT   PRIMARY KEY,
    started BIGINT NOT NULL
);

CREATE TABLE denial_notes (
    denial TEXT   NOT NULL REFERENCES denials (id) ON DELETE CASCADE,
    noted  BIGINT NOT NULL,
    digest TEXT   NOT NULL,
    number BIGINT NOT NULL,
    body   TEXT   NOT NULL,
    PRIMARY KEY (denial, noted, digest)
) {{clustered}};

-- A tag belongs to the sighting in that place or, with -1, to the denial as a whole.
DROP TABLE denial_tags;
CREATE TABLE denial_tags (
    denial TEXT   NOT NULL REFERENCES denials (id) ON DELETE CASCADE,
    place  BIGINT NOT NULL,
    name   TEXT   NOT NULL,
    value  TEXT   NOT NULL,
    PRIMARY KEY (name, value, denial, place)
) {{clustered}};
CREATE INDEX denial_tags_denial ON denial_tags (denial, place);

-- A facet is a value that lists are filtered by. A bucket is a state, a severity and a cause.
CREATE TABLE denial_facets (
    denial TEXT   NOT NULL REFERENCES denials (id) ON DELETE CASCADE,
    name   TEXT   NOT NULL,
    value  TEXT   NOT NULL,
    bucket TEXT   NOT NULL,
    opened BIGINT NOT NULL,
    PRIMARY KEY (denial, name, value)
) {{clustered}};
CREATE INDEX denial_facets_listed ON denial_facets (name, value, bucket, opened DESC, denial);

-- How many rows denial_facets has of each kind. Folded is the value in lower case.
CREATE TABLE denial_counts (
    name    TEXT   NOT NULL,
    folded  TEXT   NOT NULL,
    value   TEXT   NOT NULL,
    bucket  TEXT   NOT NULL,
    denials BIGINT NOT NULL,
    PRIMARY KEY (name, folded, value, bucket)
) {{clustered}};

-- A large event is taken in steps, and one that keeps failing is set aside.
ALTER TABLE events ADD COLUMN progress TEXT NOT NULL DEFAULT '{}';
ALTER TABLE events ADD COLUMN due BIGINT NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN attempts BIGINT NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN error TEXT NOT NULL DEFAULT '';
ALTER TABLE events ADD COLUMN set_aside BIGINT NOT NULL DEFAULT 0;
DROP INDEX events_pending;
CREATE INDEX events_pending ON events (cluster, serial) WHERE pending;
CREATE INDEX events_urgent ON events (cluster, serial) WHERE pending AND audit = '';
CREATE INDEX events_set_aside ON events (set_aside) WHERE set_aside > 0;

-- A row that was delivered stays until each of its denials has a note of that.
ALTER TABLE outbox ADD COLUMN delivered BIGINT NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN set_aside BIGINT NOT NULL DEFAULT 0;
CREATE INDEX outbox_set_aside ON outbox (set_aside) WHERE set_aside > 0;
