package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"gorun/internal/cluster"
	"gorun/internal/planner"
	"gorun/internal/render"
	"gorun/internal/render/picture"
	"gorun/internal/spec"
	"gorun/internal/sys/environ"
)

// plan shows where a job would go.
func (s System) plan(planner *cluster.Planner, job *spec.Spec) error {
	if !job.Direct.Forecast {
		if _, err := s.chooseStart(job); err != nil && job.Topology == "" {
			return err
		}
	}
	layout, err := planner.Preview(job)
	if err != nil {
		return err
	}
	err = s.show(job, layout)
	if !job.Quiet {
		s.warn(layout.Warnings...)
		if !job.JSON {
			s.advise(layout.Advice...)
		}
	}
	return err
}

// show writes a plan in the forms that were asked for. Its warnings are left to the caller.
func (s System) show(job *spec.Spec, layout *planner.Layout) error {
	rendered := (*render.Layout)(layout)
	if job.SVG != "" {
		if err := saveSVG(job.SVG, render.Draw(rendered)); err != nil {
			return fmt.Errorf("--svg: %w", err)
		}
	}
	if job.JSON {
		return render.WriteJSON(s.Stdout, rendered)
	}
	return s.showPage(render.Draw(rendered))
}

func (s System) showPage(page *picture.Page) error {
	if s.wantsColour(s.Stdout) {
		return page.WriteColoured(s.Stdout)
	}
	return page.WritePlain(s.Stdout)
}

func saveSVG(path string, page *picture.Page) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(page.WriteSVG(file), file.Close())
}

func (s System) wantsColour(w io.Writer) bool {
	return isTerminal(w) && environ.Get(s.Environ, "NO_COLOR") == "" && environ.Get(s.Environ, "TERM") != "dumb"
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
