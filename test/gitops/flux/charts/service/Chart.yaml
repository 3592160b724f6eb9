apiVersion: v2
name: service
version: 1.2.0
