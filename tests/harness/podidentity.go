package harness

import "github.com/aws/aws-sdk-go-v2/service/eks"

// PodIdentities maps each service account that has an association, as NAMESPACE/NAME, to its role.
func (a *Account) PodIdentities(cluster string) map[string]string {
	roles := map[string]string{}
	for _, summary := range Must(a.EKS.ListPodIdentityAssociations(a.t.Context(), &eks.ListPodIdentityAssociationsInput{ClusterName: &cluster})).Associations {
		described := Must(a.EKS.DescribePodIdentityAssociation(a.t.Context(), &eks.DescribePodIdentityAssociationInput{ClusterName: &cluster, AssociationId: summary.AssociationId}))
		roles[*summary.Namespace+"/"+*summary.ServiceAccount] = *described.Association.RoleArn
	}
	return roles
}
