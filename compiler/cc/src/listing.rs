//! The text of one stage of a build, for a user who asks to see it.

use ochre_compiler::Form;

use crate::llvm::{Machine, Module};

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

    /// Looks at the module that a program binary stores.
    pub fn take_portable(&mut self, module: Module) {
        if self.form == Some(Form::PortableIr) {
            self.text = module.print();
        }
    }

    /// Looks at a module that is ready for `machine` to make code of.
    pub fn take(&mut self, machine: &Machine, module: Module) -> Result<(), String> {
        match self.form {
            Some(Form::Ir) => self.text = module.print(),
            // Making code changes the module.
            Some(Form::Assembly) => {
                self.text = String::from_utf8_lossy(&machine.assembly(module.copy())?).into()
            }
            Some(Form::PortableIr) | None => {}
        }
        Ok(())
    }
}
