package kubernetes

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	historyAnnotation = "deployment.kubernetes.io/revision-history"
	causeAnnotation   = "kubernetes.io/change-cause"
)

// revision is one rollout.
type revision struct {
	number int
	// created is zero for a return to an earlier template, whose time is not kept.
	created  time.Time
	template template
	version  string
	cause    string
}

type templated struct {
	Template template `json:"template"`
}

// record is a Deployment's ReplicaSet, or a StatefulSet's ControllerRevision.
type record struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              templated `json:"spec"`
	Revision          int       `json:"revision"`
	Data              struct {
		Spec templated `json:"spec"`
	} `json:"data"`
}

func (c Config) records() string {
	if c.Deployment != "" {
		return "replicasets"
	}
	return "controllerrevisions"
}

// revisions lists the rollouts that the cluster still knows, oldest first.
func (t *Target) revisions(ctx context.Context, w workload) ([]revision, error) {
	records, err := list[record](ctx, t, apps(t.config.records()), &w.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var all []revision
	for _, r := range records {
		if owner := metav1.GetControllerOf(&r.ObjectMeta); owner == nil || owner.UID != w.UID {
			continue
		}
		// A ReplicaSet that is rolled out again gets a new number, and remembers its old ones.
		numbers, pods := r.Annotations[historyAnnotation]+","+r.Annotations[revisionAnnotation], r.Spec.Template.without("labels", "pod-template-hash")
		if t.config.StatefulSet != "" {
			numbers, pods = strconv.Itoa(r.Revision), r.Data.Spec.Template
		}
		rev := revision{created: r.CreationTimestamp.Time, template: pods, version: pods.version(), cause: r.Annotations[causeAnnotation]}
		for text := range strings.SplitSeq(numbers, ",") {
			if rev.number, err = strconv.Atoi(text); err == nil {
				all = append(all, rev)
				rev.created = time.Time{}
			}
		}
	}
	slices.SortFunc(all, func(a, b revision) int { return a.number - b.number })
	return all, nil
}
