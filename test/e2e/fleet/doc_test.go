// Package fleet tests remit serve as real processes, on SQLite and PostgreSQL:
// replicas, rollout, key rotation, backups, and what a kill or a full disk leaves.
package fleet
