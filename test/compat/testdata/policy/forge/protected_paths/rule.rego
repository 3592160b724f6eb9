# METADATA
# title: The files that define the checks change only with approval
# description: Whoever can edit CODEOWNERS, the CI definitions or the policy can switch every other rule off.
# custom:
#   id: protected-paths
#   fix: Ask the team to approve this pull request, or leave the file as it is.
#   parameters:
#     type: object
#     properties:
#       paths:
#         description: Globs from the repository's root. A * stops at a slash, and ** does not.
#         type: array
#         items: {type: string, minLength: 1}
#         default:
#           - CODEOWNERS
#           - "**/CODEOWNERS"
#           - .github/workflows/**
#           - .github/actions/**
#           - .gitea/workflows/**
#           - .forgejo/workflows/**
#           - .gitlab-ci.yml
#           - .gitlab/**.yml
#           - .gitlab/**.yaml
#           - policy/**
#           - remit.yaml
#           - "**/remit.yaml"
#           - "**.rego"
#           - "**signing.pub"
#       team:
#         description: The team that must approve.
#         type: string
#         minLength: 1
#         default: platform
#       requireApproval:
#         description: Demand an approval even when members of the team made the change.
#         type: boolean
#         default: true
package remit.forge.protected_paths

import data.remit.lib.authority
import data.remit.lib.changes

violation contains {"msg": msg, "fix": fix, "file": file.path, "approvers": [team]} if {
	some file in input.changes
	some path in changes.paths(file)
	some pattern in input.parameters.paths
	glob.match(pattern, ["/"], path)
	team := input.parameters.team
	not authority.granted(team)
	msg := sprintf("%s is protected, and a change to it needs the approval of the team %s", [path, team])
	fix := sprintf("Ask a member of %s to approve this pull request, or leave the file as it is.", [team])
}
