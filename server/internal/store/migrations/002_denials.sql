-- What agents sent. A row outlives its body, so that a second copy is recognised.
CREATE TABLE events (
    serial   {{serial}},
    cluster  TEXT    NOT NULL,
    id       TEXT    NOT NULL,
    received BIGINT  NOT NULL,
    pending  BOOLEAN NOT NULL,
    audit    TEXT    NOT NULL,
    body     TEXT    NOT NULL,
    UNIQUE (cluster, id)
);
CREATE INDEX events_pending ON events (serial) WHERE pending;
CREATE INDEX events_received ON events (cluster, received);
CREATE INDEX events_audit ON events (cluster, audit) WHERE audit <> '';

-- The last word on each unit of a cluster.
CREATE TABLE units (
    cluster TEXT   NOT NULL,
    unit    TEXT   NOT NULL,
    updated BIGINT NOT NULL,
    body    TEXT   NOT NULL,
    PRIMARY KEY (cluster, unit)
);

-- The body is the record. The other columns, and the tags, are there to find it by.
CREATE TABLE denials (
    id        TEXT   PRIMARY KEY,
    state     TEXT   NOT NULL,
    severity  TEXT   NOT NULL,
    cause     TEXT   NOT NULL,
    object    TEXT   NOT NULL,
    opened    BIGINT NOT NULL,
    last_news BIGINT NOT NULL,
    lane      TEXT   NOT NULL,
    due       BIGINT NOT NULL,
    attempts  BIGINT NOT NULL,
    told      TEXT   NOT NULL,
    body      TEXT   NOT NULL
);
CREATE INDEX denials_listed ON denials (state, opened);
CREATE INDEX denials_object ON denials (object);
CREATE INDEX denials_due ON denials (lane, due) WHERE due > 0;

CREATE TABLE denial_tags (
    denial TEXT NOT NULL REFERENCES denials (id) ON DELETE CASCADE,
    name   TEXT NOT NULL,
    value  TEXT NOT NULL,
    PRIMARY KEY (name, value, denial)
);
CREATE INDEX denial_tags_denial ON denial_tags (denial);

-- A row is deleted once it has been delivered.
CREATE TABLE outbox (
    serial   {{serial}},
    id       TEXT   NOT NULL UNIQUE,
    lane     TEXT   NOT NULL,
    target   TEXT   NOT NULL,
    batch    TEXT   NOT NULL,
    created  BIGINT NOT NULL,
    due      BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    error    TEXT   NOT NULL,
    address  TEXT   NOT NULL,
    payload  TEXT   NOT NULL
);
CREATE INDEX outbox_lane ON outbox (lane, serial);

CREATE TABLE outbox_denials (
    delivery TEXT NOT NULL REFERENCES outbox (id) ON DELETE CASCADE,
    denial   TEXT NOT NULL REFERENCES denials (id) ON DELETE CASCADE,
    PRIMARY KEY (delivery, denial)
);
CREATE INDEX outbox_denials_denial ON outbox_denials (denial);
