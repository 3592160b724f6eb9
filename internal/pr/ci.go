package pr

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
)

// Job is what a CI job's environment says about the pull request that it runs for. Any part may be empty.
type Job struct {
	Kind      forge.Kind
	URL, Repo string
	Number    int
	// Head is set by an event that names a commit, and not all the pull requests that have it.
	Head string
	// Queued is the commit that a merge queue built for the pull request, on top of QueueBase.
	Queued, QueueBase string
	// MergedResult says that a GitLab pipeline runs on a merge of the head, and not on the head itself.
	MergedResult bool
	// Link leads to the job's log.
	Link string
	// Summary is the file that takes a job summary.
	Summary string
}

var pullRef = regexp.MustCompile(`^refs/pull/(\d+)/`)

// DetectJob reads the variables of GitHub, Gitea and Forgejo Actions, and of GitLab CI.
func DetectJob(getenv func(string) string) Job {
	if getenv("GITLAB_CI") != "" {
		number, _ := strconv.Atoi(getenv("CI_MERGE_REQUEST_IID")) // Outside a merge request there is none.
		event := getenv("CI_MERGE_REQUEST_EVENT_TYPE")
		return Job{
			MergedResult: event == "merged_result" || event == "merge_train",
			Kind:         forge.GitLab, URL: getenv("CI_SERVER_URL"), Number: number, Link: getenv("CI_JOB_URL"),
			Repo: cmp.Or(getenv("CI_MERGE_REQUEST_PROJECT_PATH"), getenv("CI_PROJECT_PATH")),
		}
	}
	job := Job{URL: getenv("GITHUB_SERVER_URL"), Repo: getenv("GITHUB_REPOSITORY"), Summary: getenv("GITHUB_STEP_SUMMARY")}
	run := getenv("GITHUB_RUN_NUMBER")
	// The runners of Gitea and Forgejo set GitHub's variables too.
	switch {
	case getenv("FORGEJO_ACTIONS") != "":
		job.Kind = forge.Forgejo
	case getenv("GITEA_ACTIONS") != "":
		job.Kind = forge.Gitea
	case getenv("GITHUB_ACTIONS") != "":
		job.Kind, run = forge.GitHub, getenv("GITHUB_RUN_ID")
	default:
		return Job{}
	}
	if run != "" {
		job.Link = job.URL + "/" + job.Repo + "/actions/runs/" + run
	}
	job.readEvent(getenv("GITHUB_EVENT_PATH"), getenv("GITHUB_REF"), getenv("GITHUB_SHA"))
	return job
}

func (job *Job) readEvent(file, ref, commit string) {
	type numbered struct{ Number int }
	var event struct {
		PullRequest numbered `json:"pull_request"`
		Issue       numbered
		MergeGroup  struct {
			HeadSHA string `json:"head_sha"`
			HeadRef string `json:"head_ref"`
			BaseSHA string `json:"base_sha"`
		} `json:"merge_group"`
		WorkflowRun struct {
			HeadSHA      string     `json:"head_sha"`
			PullRequests []numbered `json:"pull_requests"`
		} `json:"workflow_run"`
	}
	// Without an event the ref may still tell, and else the command asks for --number.
	if text, err := os.ReadFile(file); err == nil {
		_ = json.Unmarshal(text, &event)
	}
	job.Number, job.Head = cmp.Or(event.PullRequest.Number, event.Issue.Number), event.WorkflowRun.HeadSHA
	if pulls := event.WorkflowRun.PullRequests; len(pulls) == 1 {
		job.Number = pulls[0].Number
	}
	if match := pullRef.FindStringSubmatch(ref); match != nil && job.Number == 0 {
		job.Number, _ = strconv.Atoi(match[1])
	}
	group := event.MergeGroup
	job.Queued = group.HeadSHA
	if entry, ok := ParseQueueEntry(cmp.Or(group.HeadRef, ref), cmp.Or(group.HeadSHA, commit)); ok && job.Number == 0 {
		job.Number, job.Queued, job.QueueBase = entry.Number, entry.Commit, cmp.Or(group.BaseSHA, entry.Base)
	}
}

// Split returns a job for each pull request that this one stands for. GitHub's
// workflow_run event lists none from a fork, so they are found by their head.
func (job Job) Split(ctx context.Context, client forge.Client) ([]Job, error) {
	if job.Head == "" {
		return []Job{job}, nil
	}
	open, err := client.OpenPulls(ctx)
	if err != nil {
		return nil, err
	}
	var jobs []Job
	for _, pull := range open {
		if pull.Head == job.Head {
			one := job
			one.Number = pull.Number
			jobs = append(jobs, one)
		}
	}
	switch {
	case len(jobs) > 0:
		return jobs, nil
	case job.Number > 0:
		return []Job{job}, nil
	}
	return nil, diag.WithHint(fmt.Errorf("no open pull request has the head %s", forge.Short(job.Head)), "if it was pushed to since, that push starts a check of its own")
}
