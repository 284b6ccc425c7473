package cloudformation

import (
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
)

type profileProperties struct {
	InstanceProfileName, Path *string
	Roles                     []string
}

func (c *cloud) createProfile(res *resource) error {
	p, err := read[profileProperties](res)
	if err != nil {
		return err
	}
	created, err := c.iam.CreateInstanceProfile(c.ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: c.nameOr(p.InstanceProfileName, res), Path: p.Path})
	if err != nil {
		return err
	}
	res.id, res.attributes = *created.InstanceProfile.InstanceProfileName, map[string]string{"Arn": *created.InstanceProfile.Arn}
	return c.updateProfile(nil, res)
}

func (c *cloud) updateProfile(_, res *resource) error {
	p, err := read[profileProperties](res)
	if err != nil {
		return err
	}
	if len(p.Roles) != 1 || strings.ContainsAny(p.Roles[0], ":/") {
		return errors.New("Roles must hold exactly one role name: it must contain only alphanumeric characters and/or the following: +=,.@_-")
	}
	if err := c.emptyProfile(res); err != nil {
		return err
	}
	_, err = c.iam.AddRoleToInstanceProfile(c.ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &res.id, RoleName: &p.Roles[0]})
	return err
}

func (c *cloud) emptyProfile(res *resource) error {
	found, err := c.iam.GetInstanceProfile(c.ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &res.id})
	if err != nil || len(found.InstanceProfile.Roles) == 0 {
		return err
	}
	_, err = c.iam.RemoveRoleFromInstanceProfile(c.ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: &res.id, RoleName: found.InstanceProfile.Roles[0].RoleName})
	return err
}

func (c *cloud) removeProfile(res *resource) error {
	if err := c.emptyProfile(res); err != nil {
		return err
	}
	_, err := c.iam.DeleteInstanceProfile(c.ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: &res.id})
	return err
}
