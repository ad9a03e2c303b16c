"""Works out where a run writes and what it resumes from, and moves a copy's outputs."""
