# METADATA
# title: Only the platform team changes quotas
# description: This cannot work at admission, where every write comes from the reconciler.
# custom: {id: platform-only, kinds: [ResourceQuota], fix: Ask the platform team.}
package remit.cluster.platform_only

violation contains {"msg": "you are not in the platform team"} if {
	not "platform" in input.review.userInfo.groups
}
