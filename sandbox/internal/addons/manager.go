package addons

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"text/template"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"
)

//go:embed manifests
var manifestFiles embed.FS

var manifests = template.Must(template.ParseFS(manifestFiles, "manifests/*"))

// Installation is an add-on as one cluster has it.
type Installation struct {
	Addon
	Version, Values    string
	Region, DNSAddress string
}

// InstallBase applies what every cluster has, whatever its add-ons.
func InstallBase(ctx context.Context, client kubernetes.Interface) error {
	return Installation{Addon: Addon{manifests: []string{"base.yaml"}}}.Apply(ctx, client, ekstypes.ResolveConflictsOverwrite)
}

// Apply uses server-side apply, as EKS does, so a conflict is a field that someone else has since set.
// It is Kubernetes' own Conflict error, and then nothing was changed.
func (i Installation) Apply(ctx context.Context, client kubernetes.Interface, resolve ekstypes.ResolveConflicts) error {
	objects, err := i.objects()
	if err != nil {
		return err
	}
	if resolve != ekstypes.ResolveConflictsOverwrite {
		for _, object := range objects {
			err := apply(ctx, client, object, true)
			if apierrors.IsConflict(err) && resolve == ekstypes.ResolveConflictsPreserve {
				dropConflicts(object, err)
			} else if err != nil {
				return err
			}
		}
	}
	for _, object := range objects {
		if err := apply(ctx, client, object, false); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the add-on's objects.
func (i Installation) Remove(ctx context.Context, client kubernetes.Interface) error {
	objects, err := i.objects()
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := client.CoreV1().RESTClient().Delete().AbsPath(location(object)).Do(ctx).Error(); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// dropConflicts leaves the contested fields to their present owner. It cannot do so for a field within a list.
func dropConflicts(object *unstructured.Unstructured, conflict error) {
	status, _ := errors.AsType[*apierrors.StatusError](conflict)
	if status == nil || status.ErrStatus.Details == nil {
		return
	}
	for _, cause := range status.ErrStatus.Details.Causes {
		if cause.Type == metav1.CauseTypeFieldManagerConflict {
			unstructured.RemoveNestedField(object.Object, strings.Split(cause.Field, ".")[1:]...)
		}
	}
}

// apply either tries the object without force, changing nothing, or forces it.
func apply(ctx context.Context, client kubernetes.Interface, object *unstructured.Unstructured, trial bool) error {
	body, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	request := client.CoreV1().RESTClient().Patch(types.ApplyPatchType).AbsPath(location(object)).Body(body).
		Param("fieldManager", "eks").Param("force", strconv.FormatBool(!trial))
	if trial {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	return request.Do(ctx).Error()
}

func location(object *unstructured.Unstructured) string {
	root := "/apis/" + object.GetAPIVersion()
	if object.GetAPIVersion() == "v1" {
		root = "/api/v1"
	}
	if object.GetNamespace() != "" {
		root = path.Join(root, "namespaces", object.GetNamespace())
	}
	return path.Join(root, strings.ToLower(object.GetKind())+"s", object.GetName())
}

// manifestData is what the templates see.
type manifestData struct {
	Workload, App, Image, DNSAddress string
	values                           gjson.Result
}

// Value returns a configuration value, or else the chart's default.
func (d manifestData) Value(key, fallback string) string {
	return cmp.Or(d.values.Get(key).String(), fallback)
}

func (i Installation) objects() ([]*unstructured.Unstructured, error) {
	values, err := parseValues(i.Values)
	if err != nil {
		return nil, err
	}
	data := manifestData{
		Workload: i.workload, App: i.app, DNSAddress: i.DNSAddress, values: values,
		Image: fmt.Sprintf("602401143452.dkr.ecr.%s.amazonaws.com/%s:%s", i.Region, i.repository, i.Version),
	}
	var objects []*unstructured.Unstructured
	for _, name := range i.manifests {
		var text strings.Builder
		if err := manifests.ExecuteTemplate(&text, name, data); err != nil {
			return nil, err
		}
		for document := range strings.SplitSeq(text.String(), "\n---\n") {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte(document), object); err != nil {
				return nil, fmt.Errorf("reading %s: %w", name, err)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}
