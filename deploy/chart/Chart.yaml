apiVersion: v2
name: remit
description: Remit's server, which signs and serves policy and routes denials, and its agent, which enforces it in a cluster.
type: application
version: 0.1.0
