-- Both bundles share a row, so that half a release cannot exist.
CREATE TABLE releases (
    channel          TEXT    NOT NULL,
    sequence         BIGINT  NOT NULL,
    cluster_revision TEXT    NOT NULL,
    forge_revision   TEXT    NOT NULL,
    commit_id        TEXT    NOT NULL,
    key_id           TEXT    NOT NULL,
    server_signed    BOOLEAN NOT NULL,
    origin           TEXT    NOT NULL,
    from_channel     TEXT    NOT NULL,
    from_sequence    BIGINT  NOT NULL,
    actor            TEXT    NOT NULL,
    reason           TEXT    NOT NULL,
    created          BIGINT  NOT NULL,
    cluster_archive  BYTEA   NOT NULL,
    forge_archive    BYTEA   NOT NULL,
    PRIMARY KEY (channel, sequence)
);

CREATE TABLE channels (
    channel  TEXT   PRIMARY KEY,
    sequence BIGINT NOT NULL,
    FOREIGN KEY (channel, sequence) REFERENCES releases (channel, sequence)
);

CREATE TABLE builds (
    id          {{serial}},
    channel     TEXT   NOT NULL,
    fingerprint TEXT   NOT NULL,
    commit_id   TEXT   NOT NULL,
    outcome     TEXT   NOT NULL,
    sequence    BIGINT NOT NULL,
    error       TEXT   NOT NULL,
    problems    TEXT   NOT NULL,
    created     BIGINT NOT NULL
);

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE tokens (
    name    TEXT   PRIMARY KEY,
    hash    TEXT   NOT NULL UNIQUE,
    role    TEXT   NOT NULL,
    cluster TEXT   NOT NULL,
    created BIGINT NOT NULL
);

CREATE TABLE audit (
    id      {{serial}},
    created BIGINT NOT NULL,
    actor   TEXT   NOT NULL,
    action  TEXT   NOT NULL,
    subject TEXT   NOT NULL,
    detail  TEXT   NOT NULL
);

CREATE TABLE members (
    cluster    TEXT   NOT NULL,
    instance   TEXT   NOT NULL,
    bundle     TEXT   NOT NULL,
    kind       TEXT   NOT NULL,
    version    TEXT   NOT NULL,
    channel    TEXT   NOT NULL,
    revision   TEXT   NOT NULL,
    sequence   BIGINT NOT NULL,
    key_id     TEXT   NOT NULL,
    error      TEXT   NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen  BIGINT NOT NULL,
    last_pull  BIGINT NOT NULL,
    PRIMARY KEY (cluster, instance, bundle)
);
