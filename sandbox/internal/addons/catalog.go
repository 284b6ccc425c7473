// Package addons is EKS's catalogue of add-ons, and the manager that applies them to a cluster.
package addons

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"
)

// Addon is one entry of the catalogue.
type Addon struct {
	Name, Type string
	// ServiceAccount is set if the add-on needs IAM permissions, which Policy gives.
	ServiceAccount, Policy string

	workload, app, repository string
	manifests                 []string
	// release names the add-on's release that came with a Kubernetes minor.
	release func(minor int) string
	// A release also runs on this many older and newer minors.
	older, newer int
	// options maps each top-level key of the configuration to its JSON type.
	options map[string]string
}

// Release is a version of an add-on. It runs on the minors from Oldest to Newest.
type Release struct {
	Version        string
	Oldest, Newest int
	// DefaultFor is the minor that gets it when no version is asked for, or zero.
	DefaultFor int
}

// The Kubernetes minors that EKS offers.
const (
	OldestMinor = 32
	NewestMinor = 37
)

func numbered(format string, first int) func(int) string {
	return func(minor int) string { return fmt.Sprintf(format, first+minor-OldestMinor) }
}

// Catalog lists every add-on, by name.
var Catalog = []Addon{
	{
		Name: "aws-ebs-csi-driver", Type: "storage", ServiceAccount: "ebs-csi-controller-sa", Policy: "service-role/AmazonEBSCSIDriverPolicy",
		workload: "ebs-csi-controller", app: "ebs-csi-controller", repository: "eks/aws-ebs-csi-driver", manifests: []string{"deployment.yaml"},
		release: numbered("v1.%d.0", 50), older: 5, newer: 2,
		options: map[string]string{"controller": "object", "node": "object", "sidecars": "object", "defaultStorageClass": "object"},
	},
	{
		Name: "coredns", Type: "networking",
		workload: "coredns", app: "kube-dns", repository: "eks/coredns", manifests: []string{"deployment.yaml", "dns-service.yaml"},
		release: numbered("v1.%d.1", 11), older: 1, newer: 1,
		options: map[string]string{
			"replicaCount": "integer", "corefile": "string", "computeType": "string", "autoScaling": "object", "resources": "object",
			"affinity": "object", "nodeSelector": "object", "tolerations": "array", "topologySpreadConstraints": "array",
			"podAnnotations": "object", "podLabels": "object", "podDisruptionBudget": "object",
		},
	},
	{
		Name: "eks-pod-identity-agent", Type: "security",
		workload: "eks-pod-identity-agent", repository: "eks/eks-pod-identity-agent", manifests: []string{"daemonset.yaml"},
		release: numbered("v1.3.%d", 5), older: 5, newer: 5,
		options: map[string]string{"agent": "object", "resources": "object", "tolerations": "array", "nodeSelector": "object"},
	},
	{
		Name: "kube-proxy", Type: "networking",
		workload: "kube-proxy", repository: "eks/kube-proxy", manifests: []string{"daemonset.yaml"},
		release: numbered("v1.%d.0", OldestMinor), newer: 3,
		options: map[string]string{"mode": "string", "ipvs": "object", "conntrack": "object", "resources": "object", "podLabels": "object"},
	},
	{
		Name: "metrics-server", Type: "observability",
		workload: "metrics-server", app: "metrics-server", repository: "eks/metrics-server", manifests: []string{"deployment.yaml"},
		release: numbered("v0.8.%d", 0), older: 5, newer: 5,
		options: map[string]string{"replicas": "integer", "resources": "object", "tolerations": "array", "nodeSelector": "object"},
	},
	{
		Name: "vpc-cni", Type: "networking", ServiceAccount: "aws-node", Policy: "AmazonEKS_CNI_Policy",
		workload: "aws-node", repository: "amazon-k8s-cni", manifests: []string{"cni-settings.yaml", "daemonset.yaml"},
		release: numbered("v1.%d.0", 19), older: 5, newer: 2,
		options: map[string]string{
			"enableWindowsIpam": "string", "enableWindowsPrefixDelegation": "string", "enableNetworkPolicy": "string",
			"warmWindowsIPTarget": "integer", "minimumWindowsIPTarget": "integer", "warmWindowsPrefixTarget": "integer",
			"branchENICooldown": "integer", "env": "object", "init": "object", "nodeAgent": "object", "eniConfig": "object",
			"resources": "object", "affinity": "object", "tolerations": "array", "podAnnotations": "object", "podLabels": "object",
		},
	},
}

// Find looks an add-on up by name.
func Find(name string) (Addon, bool) {
	at := slices.IndexFunc(Catalog, func(a Addon) bool { return a.Name == name })
	if at < 0 {
		return Addon{}, false
	}
	return Catalog[at], true
}

// Releases lists the add-on's versions, newest first. The default for a minor is never its newest build.
func (a Addon) Releases() []Release {
	var releases []Release
	for minor := NewestMinor; minor >= OldestMinor; minor-- {
		oldest, newest := max(minor-a.older, OldestMinor), min(minor+a.newer, NewestMinor)
		releases = append(releases,
			Release{Version: a.release(minor) + "-eksbuild.2", Oldest: oldest, Newest: newest},
			Release{Version: a.DefaultVersion(minor), Oldest: oldest, Newest: newest, DefaultFor: minor})
	}
	return releases
}

// DefaultVersion is what a cluster of that minor gets unless it asks.
func (a Addon) DefaultVersion(minor int) string {
	return a.release(minor) + "-eksbuild.1"
}

// Supports reports whether the version exists and runs on the minor.
func (a Addon) Supports(version string, minor int) bool {
	return slices.ContainsFunc(a.Releases(), func(r Release) bool { return r.Version == version && r.Oldest <= minor && minor <= r.Newest })
}

// NeedsNodes is true of an add-on that has replicas to place, and so is degraded without a Linux node.
func (a Addon) NeedsNodes() bool { return a.app != "" }

// Schema is the JSON Schema of the configuration, in EKS's layout.
func (a Addon) Schema() (string, error) {
	properties := map[string]any{}
	for key, kind := range a.options {
		properties[key] = map[string]string{"type": kind}
	}
	schema, err := json.Marshal(map[string]any{
		"$schema": "http://json-schema.org/draft-06/schema#", "$ref": "#/definitions/Values",
		"definitions": map[string]any{"Values": map[string]any{"type": "object", "additionalProperties": false, "properties": properties}},
	})
	return string(schema), err
}

// Validate checks configuration values, JSON or YAML, against the schema.
func (a Addon) Validate(values string) error {
	document, err := parseValues(values)
	if err != nil {
		return err
	}
	if !document.IsObject() && document.Type != gjson.Null {
		return fmt.Errorf("$: %s found, object expected", jsonType(document))
	}
	given := document.Map()
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if wanted, known := a.options[key]; !known {
			return fmt.Errorf("$.%s: is not defined in the schema and the schema does not allow additional properties", key)
		} else if found := jsonType(given[key]); found != wanted {
			return fmt.Errorf("$.%s: %s found, %s expected", key, found, wanted)
		}
	}
	for key, value := range given["env"].Map() {
		if value.Type != gjson.String {
			return fmt.Errorf("$.env.%s: %s found, string expected", key, jsonType(value))
		}
	}
	return nil
}

func parseValues(values string) (gjson.Result, error) {
	converted, err := yaml.YAMLToJSON([]byte(values))
	return gjson.ParseBytes(converted), err
}

func jsonType(value gjson.Result) string {
	switch {
	case value.IsObject():
		return "object"
	case value.IsArray():
		return "array"
	case value.IsBool():
		return "boolean"
	case value.Type == gjson.String:
		return "string"
	case value.Type == gjson.Null:
		return "null"
	case value.Num == float64(value.Int()):
		return "integer"
	default:
		return "number"
	}
}
