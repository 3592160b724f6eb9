-- The gate's work. A job that is asked for again before it has run stays one job.
CREATE TABLE gate_jobs (
    repository    TEXT   NOT NULL,
    name          TEXT   NOT NULL,
    pool          TEXT   NOT NULL,
    due           BIGINT NOT NULL,
    requests      BIGINT NOT NULL,
    attempts      BIGINT NOT NULL,
    error         TEXT   NOT NULL,
    claim         TEXT   NOT NULL,
    claimed_until BIGINT NOT NULL,
    PRIMARY KEY (repository, name)
);
CREATE INDEX gate_jobs_due ON gate_jobs (repository, pool, due);

-- The open pull requests. Basis is what the last decision on each rested on.
CREATE TABLE gate_pulls (
    repository TEXT   NOT NULL,
    number     BIGINT NOT NULL,
    head       TEXT   NOT NULL,
    updated    BIGINT NOT NULL,
    basis      TEXT   NOT NULL,
    PRIMARY KEY (repository, number)
);
CREATE INDEX gate_pulls_head ON gate_pulls (repository, head);

-- A thread is the decisions on one commit, for one pull request and target.
CREATE TABLE gate_decisions (
    serial     {{serial}},
    thread     TEXT   NOT NULL,
    repository TEXT   NOT NULL,
    digest     TEXT   NOT NULL,
    decided    BIGINT NOT NULL,
    summary    TEXT   NOT NULL,
    page       TEXT   NOT NULL,
    facts      BYTEA  NOT NULL
);
CREATE INDEX gate_decisions_thread ON gate_decisions (thread, serial);

-- One signed statement for each change that landed on a gated branch. They are never pruned.
CREATE TABLE gate_statements (
    serial     {{serial}},
    repository TEXT  NOT NULL,
    branch     TEXT  NOT NULL,
    envelope   TEXT  NOT NULL,
    facts      BYTEA NOT NULL
);
CREATE INDEX gate_statements_branch ON gate_statements (repository, branch, serial);

CREATE TABLE gate_statement_commits (
    commit_id TEXT   NOT NULL,
    statement BIGINT NOT NULL REFERENCES gate_statements (serial),
    PRIMARY KEY (statement, commit_id)
);
CREATE INDEX gate_statement_commits_commit ON gate_statement_commits (commit_id);
