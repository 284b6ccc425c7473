package kubelet

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	podAddressResource = corev1.ResourceName("vpc.amazonaws.com/PrivateIPv4Address")
	addressesPerPrefix = 16
)

// ipam is the state of the VPC resource controller's address management for Windows.
type ipam struct {
	enabled, prefixes bool
}

func (f *Fleet) windowsIPAM(controllerPolicy bool) ipam {
	if _, err := f.deployments.Deployments(metav1.NamespaceSystem).Get("vpc-resource-controller"); err == nil {
		return ipam{} // EKS's controller gives way to the legacy one.
	}
	settings, err := f.configMaps.ConfigMaps(metav1.NamespaceSystem).Get("amazon-vpc-cni")
	if err != nil {
		return ipam{}
	}
	return ipam{
		enabled:  controllerPolicy && settings.Data["enable-windows-ipam"] == "true",
		prefixes: settings.Data["enable-windows-prefix-delegation"] == "true",
	}
}

// addresses is how many pods the machine can give one. Windows uses a single interface.
func (i ipam) addresses(m Machine) int64 {
	if !i.enabled || !m.windows() {
		return 0
	}
	slots := m.Hardware.AddressesPerInterface - 1
	if i.prefixes && m.Hardware.Nitro {
		return slots * addressesPerPrefix
	}
	return slots
}
