apiVersion: v2
name: agent99
description: An on-call agent that folds alerts into one incident, diagnoses it and runs an approved fix
type: application
version: 0.1.0
appVersion: "0.1.0"
