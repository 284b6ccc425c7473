package nodegroup

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
)

// Tags that are a stored format, beside those of package cloud.
const (
	// tagName is the name of the generation that a stack, a launch template or a security group belongs to.
	tagName = cloud.TagPrefix + "name"
	// tagDesiredSize is the desired_size that the user last gave for a managed group.
	tagDesiredSize = cloud.TagPrefix + "desired-size"
)

// An identity is one generation of a group.
type identity struct {
	cluster, inventoryName, name string
}

// GenerationName is what a generation of a group is called: NAME, then NAME-g2.
func GenerationName(inventoryName string, generation int) string {
	if generation <= 1 {
		return inventoryName
	}
	suffix := fmt.Sprintf("-g%d", generation)
	return cloud.Shorten(inventoryName, longestName-len(suffix)) + suffix
}

func generationOf(inventoryName, name string) int {
	at := strings.LastIndex(name, "-g")
	if name == inventoryName || at < 0 {
		return 1
	}
	generation, _ := strconv.Atoi(name[at+len("-g"):])
	return max(generation, 1)
}

func (id identity) String() string { return "node group " + id.name }

// resourceName names the group's stack, launch template and security group. The digest tells group b-c of cluster a
// from group c of cluster a-b.
func (id identity) resourceName() string {
	readable := strings.ReplaceAll("windlass-"+id.cluster+"-"+id.name, "_", "-")
	return readable[:min(len(readable), 80)] + "-" + cloud.Digest(id.cluster+"/"+id.name)
}

func (id identity) tags() cloud.Tags {
	return cloud.Tags{cloud.TagCluster: id.cluster, cloud.TagNodegroup: id.inventoryName, tagName: id.name}
}

// labels adds the one that pods can select the group by, whatever its generation.
func (id identity) labels(own map[string]string) map[string]string {
	labels := map[string]string{cloud.LabelNodegroup: strings.TrimRight(id.inventoryName, "-_")} // a value ends in a letter or digit
	maps.Copy(labels, own)
	return labels
}

func userTags(tags cloud.Tags) cloud.Tags {
	own := tags.With(nil)
	maps.DeleteFunc(own, func(key, _ string) bool {
		return strings.HasPrefix(key, cloud.TagPrefix) || strings.HasPrefix(key, "aws:")
	})
	return own
}
