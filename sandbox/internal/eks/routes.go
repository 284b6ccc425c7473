package eks

func (s *service) addRoutes() {
	route(s, "POST /clusters", (*call).createCluster)
	route(s, "GET /clusters", (*call).listClusters)
	inCluster(s, "GET /clusters/{Name}", (*cluster).describeCluster)
	inCluster(s, "DELETE /clusters/{Name}", (*cluster).deleteCluster)
	route(s, "GET /cluster-versions", (*call).describeClusterVersions)

	inCluster(s, "POST /clusters/{Name}/update-config", (*cluster).updateClusterConfig)
	inCluster(s, "POST /clusters/{ClusterName}/encryption-config/associate", (*cluster).associateEncryptionConfig)
	inCluster(s, "POST /clusters/{Name}/updates", (*cluster).updateClusterVersion)
	inCluster(s, "GET /clusters/{Name}/updates", (*cluster).listUpdates)
	inCluster(s, "GET /clusters/{Name}/updates/{UpdateId}", (*cluster).describeUpdate)

	const groups = "/clusters/{ClusterName}/node-groups"
	inCluster(s, "POST "+groups, (*cluster).createNodegroup)
	inCluster(s, "GET "+groups, (*cluster).listNodegroups)
	inCluster(s, "GET "+groups+"/{NodegroupName}", (*cluster).describeNodegroup)
	inCluster(s, "DELETE "+groups+"/{NodegroupName}", (*cluster).deleteNodegroup)
	inCluster(s, "POST "+groups+"/{NodegroupName}/update-config", (*cluster).updateNodegroupConfig)
	inCluster(s, "POST "+groups+"/{NodegroupName}/update-version", (*cluster).updateNodegroupVersion)

	const entries = "/clusters/{ClusterName}/access-entries"
	inCluster(s, "POST "+entries, (*cluster).createAccessEntry)
	inCluster(s, "GET "+entries, (*cluster).listAccessEntries)
	inCluster(s, "GET "+entries+"/{PrincipalArn}", (*cluster).describeAccessEntry)
	inCluster(s, "POST "+entries+"/{PrincipalArn}", (*cluster).updateAccessEntry)
	inCluster(s, "DELETE "+entries+"/{PrincipalArn}", (*cluster).deleteAccessEntry)
	inCluster(s, "POST "+entries+"/{PrincipalArn}/access-policies", (*cluster).associateAccessPolicy)
	inCluster(s, "GET "+entries+"/{PrincipalArn}/access-policies", (*cluster).listAssociatedAccessPolicies)
	inCluster(s, "DELETE "+entries+"/{PrincipalArn}/access-policies/{PolicyArn}", (*cluster).disassociateAccessPolicy)
	route(s, "GET /access-policies", (*call).listAccessPolicies)

	const addons = "/clusters/{ClusterName}/addons"
	inCluster(s, "POST "+addons, (*cluster).createAddon)
	inCluster(s, "GET "+addons, (*cluster).listAddons)
	inCluster(s, "GET "+addons+"/{AddonName}", (*cluster).describeAddon)
	inCluster(s, "POST "+addons+"/{AddonName}/update", (*cluster).updateAddon)
	inCluster(s, "DELETE "+addons+"/{AddonName}", (*cluster).deleteAddon)
	route(s, "GET /addons/supported-versions", (*call).describeAddonVersions)
	route(s, "GET /addons/configuration-schemas", (*call).describeAddonConfiguration)

	inCluster(s, "POST /clusters/{ClusterName}/insights", (*cluster).listInsights)
	inCluster(s, "GET /clusters/{ClusterName}/insights/{Id}", (*cluster).describeInsight)
	inCluster(s, "POST /clusters/{ClusterName}/insights-refresh", (*cluster).startInsightsRefresh)
	inCluster(s, "GET /clusters/{ClusterName}/insights-refresh", (*cluster).describeInsightsRefresh)

	const associations = "/clusters/{ClusterName}/pod-identity-associations"
	inCluster(s, "POST "+associations, (*cluster).createPodIdentityAssociation)
	inCluster(s, "GET "+associations, (*cluster).listPodIdentityAssociations)
	inCluster(s, "GET "+associations+"/{AssociationId}", (*cluster).describePodIdentityAssociation)
	inCluster(s, "POST "+associations+"/{AssociationId}", (*cluster).updatePodIdentityAssociation)
	inCluster(s, "DELETE "+associations+"/{AssociationId}", (*cluster).deletePodIdentityAssociation)

	const profiles = "/clusters/{ClusterName}/fargate-profiles"
	inCluster(s, "POST "+profiles, (*cluster).createFargateProfile)
	inCluster(s, "GET "+profiles, (*cluster).listFargateProfiles)
	inCluster(s, "GET "+profiles+"/{FargateProfileName}", (*cluster).describeFargateProfile)
	inCluster(s, "DELETE "+profiles+"/{FargateProfileName}", (*cluster).deleteFargateProfile)

	route(s, "GET /tags/{ResourceArn}", (*call).listTagsForResource)
	route(s, "POST /tags/{ResourceArn}", (*call).tagResource)
	route(s, "DELETE /tags/{ResourceArn}", (*call).untagResource)
}
