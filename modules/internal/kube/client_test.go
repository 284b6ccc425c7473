package kube

import (
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"k8s.io/client-go/rest"

	"github.com/windlass-eks/windlass/modules/internal/converge"
)

// hanging leaves so many requests unanswered.
type hanging struct{ requests int }

func (h *hanging) RoundTrip(request *http.Request) (*http.Response, error) {
	if h.requests--; h.requests >= 0 {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestARequestThatHangsIsSentOnceMore(t *testing.T) {
	for hangs, succeeds := range map[int]bool{1: true, 2: false} {
		synctest.Test(t, func(t *testing.T) {
			client, err := New(converge.NewRun(false, io.Discard), &rest.Config{Host: "https://shop.invalid", Transport: &hanging{hangs}})
			if err != nil {
				t.Fatal(err)
			}
			if err := client.Do(t.Context(), Request{Method: http.MethodGet, Path: "/version"}, nil); (err == nil) != succeeds {
				t.Errorf("with %d requests hanging: %v", hangs, err)
			}
		})
	}
}
