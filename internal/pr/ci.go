package pr

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"strconv"

	"github.com/remit/remit/internal/forge"
)

// Job is what a CI job's environment says about the pull request that it runs for. Any part may be empty.
type Job struct {
	Kind      forge.Kind
	URL, Repo string
	Number    int
	// Queued is the commit of a merge queue, which needs the status too.
	Queued string
	// Link leads to the job's log.
	Link string
	// Summary is the file that takes a job summary.
	Summary string
}

var pullRef = regexp.MustCompile(`^refs/pull/(\d+)/|^refs/heads/gh-readonly-queue/.*/pr-(\d+)-[0-9a-f]+$`)

// DetectJob reads the variables of GitHub, Gitea and Forgejo Actions, and of GitLab CI.
func DetectJob(getenv func(string) string) Job {
	if getenv("GITLAB_CI") != "" {
		number, _ := strconv.Atoi(getenv("CI_MERGE_REQUEST_IID")) // Outside a merge request there is none.
		return Job{
			Kind: forge.GitLab, URL: getenv("CI_SERVER_URL"), Number: number, Link: getenv("CI_JOB_URL"),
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
	job.readEvent(getenv("GITHUB_EVENT_PATH"), getenv("GITHUB_REF"))
	return job
}

func (job *Job) readEvent(file, ref string) {
	type numbered struct{ Number int }
	var event struct {
		PullRequest numbered `json:"pull_request"`
		Issue       numbered
		MergeGroup  struct {
			HeadSHA string `json:"head_sha"`
			HeadRef string `json:"head_ref"`
		} `json:"merge_group"`
		WorkflowRun struct {
			PullRequests []numbered `json:"pull_requests"`
		} `json:"workflow_run"`
	}
	// Without an event the ref may still tell, and else the command asks for --number.
	if text, err := os.ReadFile(file); err == nil {
		_ = json.Unmarshal(text, &event)
	}
	job.Number, job.Queued = cmp.Or(event.PullRequest.Number, event.Issue.Number), event.MergeGroup.HeadSHA
	if pulls := event.WorkflowRun.PullRequests; len(pulls) == 1 {
		job.Number = pulls[0].Number
	}
	if match := pullRef.FindStringSubmatch(cmp.Or(event.MergeGroup.HeadRef, ref)); match != nil && job.Number == 0 {
		job.Number, _ = strconv.Atoi(match[1] + match[2])
	}
}
