package placement

var (
	ErrInvalidPlan  = errInvalidPlan
	ConflictingJobs = (*Plan).conflictingJobs
)
