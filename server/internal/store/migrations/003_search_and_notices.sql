-- A denial whose index_version is behind gets its resolved time and its tags anew when the database is opened.
ALTER TABLE denials ADD COLUMN resolved BIGINT NOT NULL DEFAULT 0;
ALTER TABLE denials ADD COLUMN index_version BIGINT NOT NULL DEFAULT 0;
CREATE INDEX denials_index_version ON denials (index_version);

-- A merged pull request that a unit of a cluster has not applied, because of another's refusal.
CREATE TABLE holds (
    repository TEXT    NOT NULL,
    pull       BIGINT  NOT NULL,
    cluster    TEXT    NOT NULL,
    unit       TEXT    NOT NULL,
    ended      BOOLEAN NOT NULL,
    updated    BIGINT  NOT NULL,
    body       TEXT    NOT NULL,
    PRIMARY KEY (repository, pull, cluster, unit)
);
CREATE INDEX holds_open ON holds (cluster) WHERE NOT ended;

-- An exemption that is about to expire. A pending row waits for its teams to be found, and the rest say who has been told.
CREATE TABLE expiries (
    name    TEXT    PRIMARY KEY,
    pending BOOLEAN NOT NULL,
    expires BIGINT  NOT NULL,
    body    TEXT    NOT NULL
);

-- A delivery that stands alone tells of no denial, and so does not go when its denials do.
ALTER TABLE outbox ADD COLUMN alone BOOLEAN NOT NULL DEFAULT FALSE;
