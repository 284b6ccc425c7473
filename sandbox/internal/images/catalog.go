// Package images is the machine images that AWS publishes for EKS, and the SSM parameters that name them.
package images

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

const (
	day = 24 * time.Hour
	// AmazonAccount owns the published images.
	AmazonAccount = "602401143452"
)

// Image is one AMI.
type Image struct {
	ID           string    `json:"id"`
	Name         string    `json:"name"`
	Release      string    `json:"release"`
	Platform     string    `json:"platform"` // "windows", or empty
	Architecture string    `json:"architecture"`
	Owner        string    `json:"owner"`
	Created      time.Time `json:"created"`
	Withdrawn    bool      `json:"withdrawn"` // no longer described or launched
	Disks        []Disk    `json:"-"`         // the root first
}

// Disk is one of an image's volumes.
type Disk struct {
	Device string
	GiB    int
}

// Catalog holds every account's view of the images, so that one test can publish or withdraw without troubling another.
type Catalog struct{ regions world.Scoped[Region] }

// NewCatalog returns a catalog in which each series has two releases, 40 and 10 days old.
func NewCatalog() *Catalog {
	today := time.Now().UTC().Truncate(day)
	return &Catalog{world.Scoped[Region]{New: func(scope world.Scope) *Region {
		r := &Region{scope: scope, series: allSeries(), parameters: map[string]string{}}
		for _, s := range r.series {
			r.release(s, today.Add(-40*day))
			r.release(s, today.Add(-10*day))
		}
		return r
	}}}
}

// In returns the images of one account and region.
func (c *Catalog) In(scope world.Scope) *Region { return c.regions.Get(scope) }

// Region is the images that one account sees in one region.
type Region struct {
	scope      world.Scope
	mu         sync.Mutex
	series     []*series
	images     []*Image
	parameters map[string]string
}

func (r *Region) release(s *series, published time.Time) Image {
	image := s.describe(published, len(s.releases))
	image.ID = "ami-" + digest(17, r.scope.Region, s.path, len(s.releases))
	image.Owner, image.Created = AmazonAccount, published
	s.releases = append(s.releases, &image)
	r.images = append(r.images, &image)
	maps.Copy(r.parameters, s.parameters())
	return image
}

// All returns the images, withdrawn ones too.
func (r *Region) All() []Image {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]Image, len(r.images))
	for i, image := range r.images {
		all[i] = *image
	}
	return all
}

// Find returns an image, even a withdrawn one.
func (r *Region) Find(id string) (Image, bool) {
	image, err := r.change(id, func(*Image) {})
	return image, err == nil
}

// Copy gives the account an image of its own, as a user who builds on AWS's would have.
func (r *Region) Copy(source Image, name string) Image {
	r.mu.Lock()
	defer r.mu.Unlock()
	source.ID, source.Name, source.Owner, source.Created = "ami-"+world.Hex(17), name, r.scope.Account, time.Now()
	r.images = append(r.images, &source)
	return source
}

func (r *Region) change(id string, edit func(*Image)) (Image, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.images, func(image *Image) bool { return image.ID == id })
	if i < 0 {
		return Image{}, fmt.Errorf("%s has no image %s", r.scope.Region, id)
	}
	edit(r.images[i])
	return *r.images[i], nil
}

// publish adds a release to the series that a parameter belongs to.
func (r *Region) publish(parameter string) (Image, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.series {
		if _, belongs := s.parameters()[parameter]; belongs {
			// A day for each release keeps their names apart and in order.
			published := time.Now().UTC().Truncate(day).Add(time.Duration(len(s.releases)-11) * day)
			return r.release(s, published), nil
		}
	}
	return Image{}, fmt.Errorf("no image has the parameter %s", parameter)
}

func (r *Region) parameter(name string) (value string, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, found = r.parameters[name]
	return value, found
}

func digest(length int, parts ...any) string {
	sum := sha256.Sum256(fmt.Append(nil, parts...))
	return hex.EncodeToString(sum[:])[:length]
}
