# What a `github` rule allows. docs/receivers.md explains it, and tests/interop/test_github_schemas.py compares it with
# the schemas that GitHub publishes. Whatever is not here is refused.
github:
  # Routes are by the word of `may` that allows them. Unless under `account`, they start after OWNER/REPO.
  api:
    account: [GET /, GET /user, GET /meta, GET /rate_limit]
    search: [GET /search/issues, GET /search/code, GET /search/commits]
    # An issue's timeline, parent, sub-issues and dependencies quote other repositories' issues, so they are not here.
    read: [
      GET /, GET /readme, GET /readme/**, GET /contents, GET /contents/**, GET /license, GET /languages, GET /topics,
      GET /tags, GET /contributors, GET /assignees, GET /assignees/*, GET /tarball, GET /tarball/**, GET /zipball,
      GET /zipball/**, GET /branches, GET /branches/**, GET /commits, GET /commits/**, GET /compare/**, GET /comments,
      GET /comments/*, GET /statuses/**, GET /git/blobs/*, GET /git/commits/*, GET /git/tags/*, GET /git/trees/**,
      GET /git/ref/**, GET /git/refs/**, GET /git/matching-refs/**,
      GET /issues, GET /issues/*, GET /issues/*/comments, GET /issues/*/labels, GET /issues/*/reactions,
      GET /issues/comments/*, GET /issues/comments/*/reactions, GET /labels, GET /labels/**, GET /milestones,
      GET /milestones/*, GET /milestones/*/labels,
      GET /pulls, GET /pulls/*, GET /pulls/*/comments, GET /pulls/*/commits, GET /pulls/*/files, GET /pulls/*/merge,
      GET /pulls/*/requested_reviewers, GET /pulls/*/reviews, GET /pulls/*/reviews/*, GET /pulls/*/reviews/*/comments,
      GET /pulls/comments/*, GET /pulls/comments/*/reactions,
      GET /releases, GET /releases/*, GET /releases/*/assets, GET /releases/assets/*, GET /releases/tags/**,
      GET /check-runs/*, GET /check-runs/*/annotations, GET /check-suites/*, GET /check-suites/*/check-runs,
      GET /actions/artifacts, GET /actions/artifacts/*, GET /actions/artifacts/*/*, GET /actions/jobs/*,
      GET /actions/jobs/*/logs, GET /actions/jobs/*/steps/*/logs, GET /actions/runs, GET /actions/runs/*,
      GET /actions/runs/*/artifacts, GET /actions/runs/*/jobs, GET /actions/runs/*/logs, GET /actions/runs/*/timing,
      GET /actions/runs/*/attempts/*, GET /actions/runs/*/attempts/*/jobs, GET /actions/runs/*/attempts/*/logs,
      GET /actions/workflows, GET /actions/workflows/*, GET /actions/workflows/*/runs,
    ]
    never: [GET /branches/**/protection, GET /branches/**/protection/**, GET /issues/events]
    pull_requests: [
      POST /pulls, PATCH /pulls/*, POST /pulls/*/comments, POST /pulls/*/comments/*/replies, PATCH /pulls/comments/*,
      DELETE /pulls/comments/*, POST /pulls/comments/*/reactions, POST /pulls/*/requested_reviewers,
      DELETE /pulls/*/requested_reviewers, POST /pulls/*/reviews, PUT /pulls/*/reviews/*, DELETE /pulls/*/reviews/*,
      POST /pulls/*/reviews/*/events,
    ]
    issues: [POST /issues]
    # `issues` allows these, and so does `pull_requests` where GitHub says that the subject is one.
    subject: [
      PATCH /issues/*, POST /issues/*/comments, POST /issues/*/assignees, DELETE /issues/*/assignees,
      POST /issues/*/labels, PUT /issues/*/labels, DELETE /issues/*/labels, DELETE /issues/*/labels/*,
      POST /issues/*/reactions, PATCH /issues/comments/*, DELETE /issues/comments/*, POST /issues/comments/*/reactions,
    ]
    merge: [PUT /pulls/*/merge, PUT /pulls/*/update-branch]
    releases: [POST /releases, POST /releases/generate-notes, PATCH /releases/*, DELETE /releases/*,
               PATCH /releases/assets/*, DELETE /releases/assets/*]
    actions: [POST /actions/workflows/*/dispatches, POST /actions/runs/*/cancel, POST /actions/runs/*/force-cancel,
              POST /actions/runs/*/rerun, POST /actions/runs/*/rerun-failed-jobs, POST /actions/jobs/*/rerun]
    # These make objects, and change no ref.
    push: [POST /git/blobs, POST /git/trees, POST /git/commits, POST /git/tags]
    # These are named for where the ref stands: in the path, or in that field of the body.
    path: [PATCH /git/refs/**, DELETE /git/refs/**]
    ref: [POST /git/refs]
    branch: [PUT /contents/**, DELETE /contents/**]
    base: [POST /merges]
  uploads:
    upload: [POST /releases/*/assets]
  web:
    read: [GET /archive/**, GET /raw/**, GET /releases/download/**, GET /releases/latest/download/*]
  files:
    read: [GET /**]

  # The fields of those writes' bodies, but for the ones that name something in another repository.
  fields: [
    assignee, assignees, author, base, base_tree, body, branch, comments, commit_id, commit_message, commit_title,
    committer, configuration_file_path, content, discussion_category_name, draft, enable_debug_logging,
    encoding, event, expected_head_sha, force, generate_release_notes, head, in_reply_to, inputs, issue,
    issue_field_values, label, labels, line, maintainer_can_modify, make_latest, merge_method, message, milestone, name,
    object, parents, path, position, prerelease, previous_tag_name, ref, return_run_details, reviewers, sha, side,
    signature, start_line, start_side, state, state_reason, subject_type, tag, tag_name, tagger, target_commitish,
    team_reviewers, title, tree, type,
  ]

  # Where replies send a client for an asset, an artifact or a log.
  downloads: [
    objects.githubusercontent.com, release-assets.githubusercontent.com, media.githubusercontent.com,
    "*.actions.githubusercontent.com",
    productionresultssa*.blob.core.windows.net,
  ]

  # What a GraphQL call may select. Under each view, `values` lists the fields that have no selection of their own, and
  # any other key lists the fields that lead to the view of that name.
  views:
    query:
      values: []
      own: [repository, node, nodes, search]  # Their arguments must name the rule's repository.
      person: [viewer, user, organization, repositoryOwner]
      public: [rateLimit, meta, license, licenses, __schema, __type]
    # A part of the rule's repository.
    own:
      values: "*"
      # The first is a credential. The others are rendered with the titles of the issues that they mention.
      barred: [tempCloneToken, "*HTML"]
      own: [
        nodes, edges, node, pageInfo, issue, issues, issueOrPullRequest, pullRequest, pullRequests, pinnedIssues, label,
        labels, milestone, milestones, issueTemplates, pullRequestTemplates, contactLinks,
        fundingLinks, codeOfConduct, licenseInfo, languages, primaryLanguage, release, releases, latestRelease,
        releaseAssets, tag, tagCommit, repositoryTopics, ref, refs, defaultBranchRef, baseRef, target, object, history,
        parents, tree, entries, file, files, blame, ranges, commit, commits, mergeCommit, potentialMergeCommit,
        originalCommit, comments, comment, replyTo, reviews, latestReviews, latestOpinionatedReviews, viewerLatestReview,
        reviewRequests, reviewThreads, thread, pullRequestReview, pullRequestReviewComment, issueComment, commentEdge,
        reviewEdge, subject, labelable, assignable, reaction, reactions, reactionGroups, autoMergeRequest, mergeQueue,
        mergeQueueEntry, statusCheckRollup, status, contexts, checkRunCountsByState, statusContextCountsByState,
        checkSuite, checkSuites, checkRuns, annotations, location, start, end, steps, workflowRun, workflow,
        subIssuesSummary, issueDependenciesSummary, textMatches, highlights,
      ]
      person: [
        owner, author, authors, committer, creator, editor, actor, user, users, reactors, assignees, assignedActors,
        assignableUsers, mentionableUsers, suggestedActors, suggestedReviewerActors, participants, watchers, mergedBy,
        enabledBy, resolvedBy, requestedReviewer, headRepositoryOwner, app, topic,
      ]
      neighbour: [
        repository, baseRepository, headRepository, templateRepository, parent, headRef, compare, subIssues, blockedBy,
        blocking, duplicateOf, closingIssuesReferences, closedByPullRequestsReferences, associatedPullRequests,
      ]
      protection: [branchProtectionRule]
      issue_type: [issueType, issueTypes]
      project: [projectItems, projectCards, projects, projectsV2]
    # Something that may be in another repository.
    neighbour:
      values: [id, databaseId, url, sshUrl, name, nameWithOwner, description, isPrivate, hasIssuesEnabled,
               hasWikiEnabled, viewerPermission, aheadBy, behindBy, status, totalCount]
      # An object with one of these is taken out of the reply, unless its `url` is in the rule's repository.
      linked: [number, title, state]
      neighbour: [nodes, repository, defaultBranchRef]
      person: [owner]
      public: [pageInfo]
    person:
      values: [id, databaseId, login, name, email, date, slug, combinedSlug, url, avatarUrl, totalCount, isAuthor,
               isCommenter]
      person: [nodes, edges, node, user, reviewer, organization, team, teams]
      public: [pageInfo]
    # It is the organisation's, and leads to the issues of any of its repositories.
    issue_type:
      values: "*"
      issue_type: [nodes, edges, node]
      public: [pageInfo]
    protection:
      values: [requiresStrictStatusChecks]
    # A project's other items can be any repository's.
    project:
      values: [id, name, title, number, closed, url, resourcePath, optionId, totalCount]
      project: [nodes, project, column, fieldValueByName]
      public: [pageInfo]
    public:
      values: "*"
      public: [types, queryType, mutationType, subscriptionType, directives, fields, args, type, ofType, inputFields,
               interfaces, enumValues, possibleTypes]

  mutations:
    pull_requests: [
      createPullRequest, updatePullRequest, closePullRequest, reopenPullRequest, markPullRequestReadyForReview,
      convertPullRequestToDraft, addPullRequestReview, submitPullRequestReview, updatePullRequestReview,
      deletePullRequestReview, addPullRequestReviewComment, updatePullRequestReviewComment,
      deletePullRequestReviewComment, addPullRequestReviewThread, addPullRequestReviewThreadReply, resolveReviewThread,
      unresolveReviewThread, requestReviews, requestReviewsByLogin,
    ]
    issues: [createIssue, updateIssue, closeIssue, reopenIssue]
    subject: [
      addComment, updateIssueComment, deleteIssueComment, addLabelsToLabelable, removeLabelsFromLabelable,
      addAssigneesToAssignable, removeAssigneesFromAssignable, replaceActorsForAssignable, addReaction, removeReaction,
    ]
    merge: [mergePullRequest, enablePullRequestAutoMerge, disablePullRequestAutoMerge, enqueuePullRequest,
            dequeuePullRequest, updatePullRequestBranch]
    push: [createRef, updateRef, deleteRef, createCommitOnBranch, mergeBranch]

  # The keys of a mutation's input.
  inputs:
    # GitHub is asked whose each of these is.
    ids: [
      id, repositoryId, headRepositoryId, issueId, parentIssueId, duplicateIssueId, pullRequestId, pullRequestReviewId,
      pullRequestReviewCommentId, pullRequestReviewThreadId, threadId, inReplyTo, subjectId, labelableId, assignableId,
      labelId, labelIds, milestoneId, refId,
    ]
    # These receive nothing: only someone who can read the repository can be assigned, or asked for a review.
    people: [assigneeIds, actorIds, actorId, userIds, teamIds, botIds, issueTypeId]
    groups: [branch, labels, assignees, stateInput]
    data: [
      clientMutationId, title, body, draft, state, stateReason, value, baseRefName, headRefName, maintainerCanModify,
      issueTemplate, event, comments, threads, commitOID, path, position, line, side, startLine, startSide, subjectType,
      resolutionReason, union, userLogins, botLogins, teamSlugs, actorLogins, content, authorEmail, commitBody,
      commitHeadline, commitMessage, expectedHeadOid, mergeMethod, updateMethod, jump, name, oid, force, base, head,
      branchName, repositoryNameWithOwner, fileChanges, message,
    ]
