//! The text of one stage of a build, for a user who asks to see it.

use ochre_compiler::Form;

use crate::llvm::{Module, TargetMachine};

/// The form that a job asks for, and the text once the build has come that far.
pub struct Listing {
    form: Option<Form>,
    pub text: String,
    /// Lines for the build log, from a program that asked for them.
    pub remarks: String,
}

impl Listing {
    pub fn new(form: Option<Form>) -> Self {
        Self { form, text: String::new(), remarks: String::new() }
    }

    /// Records the portable IR, if that is the form that was asked for.
    pub fn capture_portable(&mut self, module: Module) {
        if self.form == Some(Form::PortableIr) {
            self.text = module.print();
        }
    }

    /// Records the final IR or its assembly, if one of those was asked for.
    pub fn capture(&mut self, machine: &TargetMachine, module: Module) -> Result<(), String> {
        match self.form {
            Some(Form::Ir) => self.text = module.print(),
            // Code generation changes the module, so it gets a copy.
            Some(Form::Assembly) => {
                self.text = String::from_utf8_lossy(&machine.assembly(module.copy())?).into()
            }
            Some(Form::PortableIr) | None => {}
        }
        Ok(())
    }
}
