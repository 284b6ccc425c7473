package occupant

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func TestTheDetachedInterfaceOfADeletedBalancerIsLeaving(t *testing.T) {
	var ofShop survey
	ofShop.Cluster = "shop"
	for description, want := range map[string]Tie{"ELB a68dc383141094b559fccf2ceb5e5517": Leaving, "RDSNetworkInterface": Foreign} {
		item := types.NetworkInterface{Description: &description, Status: types.NetworkInterfaceStatusAvailable, RequesterManaged: new(true), RequesterId: new("amazon")}
		if got := ofShop.judgeInterface(item); got != want {
			t.Errorf("%s: got %v, want %v", description, got, want)
		}
	}
}
