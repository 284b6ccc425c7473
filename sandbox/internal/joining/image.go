package joining

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/windlass-eks/windlass/sandbox/internal/bootstrap"
)

var (
	imageVersion = regexp.MustCompile(`-(1\.\d\d)(-|$)`)
	windowsYear  = regexp.MustCompile(`20(19|22|25)`)

	windowsBuilds = map[string]string{"2019": "10.0.17763", "2022": "10.0.20348", "2025": "10.0.26100"}
)

// Image is what an AMI's name and platform give away. Family and Version are empty if a custom name hides them.
type Image struct {
	Family  bootstrap.Family
	Version string
	year    string
}

// ReadImage goes by AWS's names for its images.
func ReadImage(ami ec2types.Image) Image {
	var image Image
	name := aws.ToString(ami.Name)
	if match := imageVersion.FindStringSubmatch(name); match != nil {
		image.Version = match[1]
	}
	switch {
	case strings.EqualFold(string(ami.Platform), "windows"):
		image.Family, image.year = bootstrap.Windows, cmp.Or(windowsYear.FindString(name), "2022")
	case strings.HasPrefix(name, "amazon-eks-node-al2023-"):
		image.Family = bootstrap.AL2023
	case strings.HasPrefix(name, "amazon-eks-"):
		image.Family = bootstrap.AL2
	case strings.HasPrefix(name, "bottlerocket-"):
		image.Family = bootstrap.Bottlerocket
	}
	return image
}

// boot reads user data. An image of unknown family is taken to be whichever Linux understands it.
func (i *Image) boot(userData string) (bootstrap.Config, error) {
	if i.Family == "" {
		i.Family = bootstrap.AL2023
		for _, family := range []bootstrap.Family{bootstrap.Bottlerocket, bootstrap.AL2} {
			if _, err := bootstrap.Parse(family, userData); err == nil {
				i.Family = family
			}
		}
	}
	return bootstrap.Parse(i.Family, userData)
}

func (i *Image) system() (osImage, kernel string) {
	switch i.Family {
	case bootstrap.Windows:
		return "Windows Server " + i.year + " Datacenter", windowsBuilds[i.year] + ".4529"
	case bootstrap.Bottlerocket:
		return "Bottlerocket OS (aws-k8s-" + i.Version + ")", "6.12.58"
	case bootstrap.AL2:
		return "Amazon Linux 2", "5.10.245-241.978.amzn2"
	default:
		return "Amazon Linux 2023", "6.12.58-82.121.amzn2023"
	}
}

// KubernetesVersion is the full version of EKS's build of a minor such as 1.35.
func KubernetesVersion(minor string) string {
	return "v" + minor + ".0-eks-4f2d9a1"
}
