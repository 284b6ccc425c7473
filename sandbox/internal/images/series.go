package images

import (
	"fmt"
	"strings"
	"time"
)

const (
	oldestMinor      = 32
	newestMinor      = 37
	firstWindows2025 = 35
	lastAL2          = 32
)

// series is the successive releases of one kind of image, and the SSM parameters that point at the newest.
type series struct {
	path     string // the parameters' common prefix
	describe func(published time.Time, number int) Image
	releases []*Image // oldest first
}

func allSeries() []*series {
	var all []*series
	for minor := oldestMinor; minor <= newestMinor; minor++ {
		version := fmt.Sprintf("1.%d", minor)
		for _, edition := range []string{"Core", "Full"} {
			all = append(all, windows(version, "2019", edition), windows(version, "2022", edition))
			if minor >= firstWindows2025 {
				all = append(all, windows(version, "2025", edition))
			}
		}
		for _, architecture := range []string{"x86_64", "arm64"} {
			all = append(all, al2023(version, architecture, "standard"), al2023(version, architecture, "nvidia"))
			for _, flavour := range []string{"", "-nvidia", "-fips", "-nvidia-fips"} {
				all = append(all, bottlerocket(version, architecture, flavour))
			}
		}
		all = append(all, al2023(version, "x86_64", "neuron"))
		if minor <= lastAL2 {
			all = append(all,
				amazonLinux(version, "amazon-linux-2", "amazon-eks-node", "x86_64"),
				amazonLinux(version, "amazon-linux-2-gpu", "amazon-eks-gpu-node", "x86_64"),
				amazonLinux(version, "amazon-linux-2-arm64", "amazon-eks-arm64-node", "arm64"))
		}
	}
	return all
}

func windows(version, year, edition string) *series {
	name := fmt.Sprintf("Windows_Server-%s-English-%s-EKS_Optimized-%s", year, edition, version)
	return &series{path: "/aws/service/ami-windows-latest/" + name, describe: func(published time.Time, _ int) Image {
		day := published.Format("2006.01.02")
		return Image{
			Name: name + "-" + day, Release: version + "-" + day, Platform: "windows", Architecture: "x86_64",
			Disks: []Disk{{"/dev/sda1", 50}},
		}
	}}
}

func al2023(version, architecture, variant string) *series {
	return amazonLinux(version, "amazon-linux-2023/"+architecture+"/"+variant, "amazon-eks-node-al2023-"+architecture+"-"+variant, architecture)
}

func amazonLinux(version, directory, name, architecture string) *series {
	path := "/aws/service/eks/optimized-ami/" + version + "/" + directory + "/recommended"
	return &series{path: path, describe: func(published time.Time, _ int) Image {
		day := published.Format("20060102")
		return Image{
			Name: name + "-" + version + "-v" + day, Release: version + ".0-" + day, Architecture: architecture,
			Disks: []Disk{{"/dev/xvda", 20}},
		}
	}}
}

func bottlerocket(version, architecture, flavour string) *series {
	variant := "aws-k8s-" + version + flavour
	return &series{path: "/aws/service/bottlerocket/" + variant + "/" + architecture + "/latest", describe: func(_ time.Time, number int) Image {
		release := fmt.Sprintf("1.%d.0-%s", 50+number, digest(8, number))
		return Image{
			Name:    "bottlerocket-" + variant + "-" + strings.Replace(architecture, "arm64", "aarch64", 1) + "-v" + release,
			Release: release, Architecture: architecture, Disks: []Disk{{"/dev/xvda", 2}, {"/dev/xvdb", 20}},
		}
	}}
}

// parameters returns the series' SSM parameters. Linux releases also have their own, beside the newest one's.
func (s *series) parameters() map[string]string {
	values := map[string]string{}
	add := func(path string, image *Image) {
		values[path+"/image_id"] = image.ID
		switch {
		case strings.Contains(path, "/bottlerocket/"):
			values[path+"/image_version"] = image.Release
		case image.Platform != "windows":
			values[path+"/image_name"] = image.Name
			values[path+"/release_version"] = image.Release
			values[path] = fmt.Sprintf(`{"schema_version":"2","image_id":%q,"image_name":%q,"release_version":%q}`, image.ID, image.Name, image.Release)
		}
	}
	for _, image := range s.releases {
		if directory, ok := strings.CutSuffix(s.path, "recommended"); ok {
			add(directory+image.Name, image)
		} else if directory, ok := strings.CutSuffix(s.path, "latest"); ok {
			number, _, _ := strings.Cut(image.Release, "-")
			add(directory+number, image)
			add(directory+image.Release, image)
		}
	}
	add(s.path, s.releases[len(s.releases)-1])
	return values
}
